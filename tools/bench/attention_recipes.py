"""How far each recipe of quantize_qkv leaves attention from fp64, on a real model's Q, K and V.

`capture` needs transformers and no GPU, and `measure` a Hopper GPU.
"""

import argparse
from pathlib import Path
from statistics import mean
from typing import Any

import torch
from torch.nn.functional import scaled_dot_product_attention

RECIPES: dict[str, dict[str, Any]] = {
    "max / 448": {"center_keys": False, "rotate": False, "find_sinks": False},
    "centred": {"rotate": False, "find_sinks": False},
    "rotated": {"center_keys": False, "find_sinks": False},
    "centred and rotated": {"find_sinks": False},
    "rotated, with sinks": {"center_keys": False},
    "all three": {},
}


def capture(model_name: str, text: Path, tokens: int, layer_step: int, file: Path) -> None:
    import transformers
    from transformers.integrations.sdpa_attention import sdpa_attention_forward

    layers = []

    def record(module: Any, *inputs: Any, **options: Any) -> Any:
        layers.append([x.transpose(1, 2).bfloat16().contiguous() for x in inputs[:3]])
        return sdpa_attention_forward(module, *inputs, **options)

    transformers.AttentionInterface.register("recording", record)
    model = transformers.AutoModel.from_pretrained(
        model_name, attn_implementation="recording", dtype=torch.float32
    )
    ids = transformers.AutoTokenizer.from_pretrained(model_name)(
        text.read_text(), return_tensors="pt"
    )
    with torch.no_grad():
        model(ids.input_ids[:, :tokens])
    torch.save(layers[layer_step // 2 :: layer_step], file)


def measure(file: Path) -> None:
    import warpkiln as wk

    errors: dict[str, list[float]] = {name: [] for name in RECIPES}
    for inputs in torch.load(file, map_location="cuda"):
        exact = [x.double().transpose(1, 2) for x in inputs]
        expected = scaled_dot_product_attention(*exact, is_causal=True, enable_gqa=True).transpose(
            1, 2
        )
        for name, recipe in RECIPES.items():
            out = wk.attention_fp8(*wk.quantize_qkv(*inputs, **recipe), causal=True)
            errors[name].append(float((out - expected).norm() / expected.norm()))
    for name, of_layers in errors.items():
        print(f"{name:<22}mean {mean(of_layers):6.1%}  worst layer {max(of_layers):6.1%}")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("action", choices=["capture", "measure"])
    parser.add_argument("file", type=Path, help="of the captured tensors")
    parser.add_argument("--model", default="HuggingFaceTB/SmolLM2-135M-Instruct")
    parser.add_argument("--text", type=Path, default=Path("LICENSE"))
    parser.add_argument("--tokens", type=int, default=1024)
    parser.add_argument("--layer-step", type=int, default=3)
    options = parser.parse_args()
    if options.action == "capture":
        capture(options.model, options.text, options.tokens, options.layer_step, options.file)
    else:
        measure(options.file)


if __name__ == "__main__":
    main()
