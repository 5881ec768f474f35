"""A small Qwen3-MoE checkpoint with generated weights, laid out as the published FP8 ones are."""

import json

VOCABULARY, H, D, EXPERTS, LAYERS = 512, 512, 256, 8, 2
HEADS, KV_HEADS, HEAD_DIM = 4, 2, 128


def in_blocks(torch, weight):
    """(e4m3 values, a scale for each 128 x 128)."""
    blocks = weight.unflatten(1, (-1, 128)).unflatten(0, (-1, 128))
    # Unlike sizes, so that a scale from the wrong block shows.
    blocks = blocks * (0.5 + torch.rand(blocks.shape[0], 1, blocks.shape[2], 1))
    scales = blocks.abs().amax((1, 3), keepdim=True) / 448
    return (blocks / scales).to(torch.float8_e4m3fn).view(weight.shape), scales.squeeze((1, 3))


def write_checkpoint(torch, folder, *, has_fp8_projections=False):
    from safetensors.torch import save_file

    torch.manual_seed(0)
    tensors = {"model.embed_tokens.weight": torch.randn(VOCABULARY, H).bfloat16()}

    def add_linear(name, n, k, *, is_fp8=False):
        weight = torch.randn(n, k) / k**0.5
        if is_fp8:
            tensors[f"{name}.weight"], tensors[f"{name}.weight_scale_inv"] = in_blocks(
                torch, weight
            )
        else:
            tensors[f"{name}.weight"] = weight.bfloat16()

    def add_norm(name, width):
        tensors[f"{name}.weight"] = torch.ones(width).bfloat16()

    add_norm("model.norm", H)
    add_linear("lm_head", VOCABULARY, H)
    for number in range(LAYERS):
        layer = f"model.layers.{number}"
        for name in ("input_layernorm", "post_attention_layernorm"):
            add_norm(f"{layer}.{name}", H)
        for name in "qk":
            add_norm(f"{layer}.self_attn.{name}_norm", HEAD_DIM)
        for name, heads in [("q", HEADS), ("k", KV_HEADS), ("v", KV_HEADS), ("o", HEADS)]:
            shape = (H, heads * HEAD_DIM) if name == "o" else (heads * HEAD_DIM, H)
            add_linear(f"{layer}.self_attn.{name}_proj", *shape, is_fp8=has_fp8_projections)
        add_linear(f"{layer}.mlp.gate", EXPERTS, H)
        for expert in range(EXPERTS):
            for name, shape in [("gate", (D, H)), ("up", (D, H)), ("down", (H, D))]:
                add_linear(f"{layer}.mlp.experts.{expert}.{name}_proj", *shape, is_fp8=True)

    kept = ["lm_head"] if has_fp8_projections else ["lm_head", ".*self_attn"]
    config = {
        "model_type": "qwen3_moe",
        "architectures": ["Qwen3MoeForCausalLM"],
        "dtype": "bfloat16",
        "vocab_size": VOCABULARY,
        "hidden_size": H,
        "hidden_act": "silu",
        "moe_intermediate_size": D,
        "num_experts": EXPERTS,
        "num_experts_per_tok": 2,
        "norm_topk_prob": True,
        "num_hidden_layers": LAYERS,
        "num_attention_heads": HEADS,
        "num_key_value_heads": KV_HEADS,
        "head_dim": HEAD_DIM,
        "quantization_config": {
            "quant_method": "fp8",
            "fmt": "e4m3",
            "activation_scheme": "dynamic",
            "weight_block_size": [128, 128],
            "modules_to_not_convert": kept,
        },
    }
    save_file(tensors, folder / "model.safetensors", metadata={"format": "pt"})
    (folder / "config.json").write_text(json.dumps(config))
    return folder
