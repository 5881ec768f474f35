"""warpkiln inside Hugging Face transformers 5: FP8 experts, and attention for prefill.

Importing this module registers the name "warpkiln" for `experts_implementation` and
`attn_implementation`. enable() also checks a model before it switches it over.
"""

import functools
import warnings
from typing import Any, NamedTuple

import torch
from transformers import AttentionInterface, AttentionMaskInterface
from transformers.activations import ACT2FN
from transformers.integrations.finegrained_fp8 import ALL_FP8_EXPERTS_FUNCTIONS, FP8Experts
from transformers.integrations.moe import ALL_EXPERTS_FUNCTIONS
from transformers.integrations.sdpa_attention import sdpa_attention_forward
from transformers.masking_utils import causal_mask_function, sdpa_mask
from transformers.utils import is_tracing

import warpkiln as wk

__all__ = ["Switched", "enable"]

_NAME = "warpkiln"
#: Below this, quantising costs more than FP8 saves.
_MIN_QUERIES = 4096
_SILU = (type(ACT2FN["silu"]), torch.nn.SiLU)
#: Set on a mask that hides nothing but later keys.
_ONLY_CAUSAL = "warpkiln_only_causal"


class Switched(NamedTuple):
    expert_layers: int
    attention: bool


def enable(model: Any, *, attention: bool = True, min_queries: int = _MIN_QUERIES) -> Switched:
    """Runs the model's FP8 experts on warpkiln, and its attention from `min_queries` new tokens on.

    Shorter steps keep the model's SDPA. So does, with a warning, what warpkiln cannot express, such
    as padding or a sliding window. Experts that warpkiln cannot run raise InvalidArgument, and the
    model then stays as it was.
    """
    if not isinstance(min_queries, int) or min_queries < 2:
        raise wk.InvalidArgument(f"min_queries is {min_queries!r}, but must be an int of 2 or more")
    layers = [module for module in model.modules() if isinstance(module, FP8Experts)]
    for layer in layers:
        _check_experts(layer)
    obstacle = _obstacle_in_model(model) if attention else "attention is False"
    if obstacle and not layers:
        raise wk.InvalidArgument(f"nothing to switch: the model has no FP8 experts, and {obstacle}")

    if layers:
        model.set_experts_implementation(_NAME)
        if any(layer.config._experts_implementation != _NAME for layer in layers):
            raise wk.InvalidArgument(f"{type(model).__name__} cannot switch its experts")
    elif model._can_set_experts_implementation():
        _warn("the experts are not FP8, so they stay with transformers")
    if not obstacle:
        _switch_attention(model, min_queries)
    elif attention:
        _warn(f"attention stays with transformers: {obstacle}")
    return Switched(len(layers), not obstacle)


def _warn(message: str) -> None:
    if not torch.compiler.is_compiling():
        warnings.warn(f"warpkiln: {message}", RuntimeWarning, stacklevel=3)


def _check_experts(layer: Any) -> None:
    is_swiglu = layer.has_gate and isinstance(layer.act_fn, _SILU) and layer.swiglu_alpha is None
    weights = layer.down_proj
    if not is_swiglu:
        problem = "their activation is not silu(gate) x up"
    elif weights.dtype != torch.float8_e4m3fn:
        problem = f"their weights are {'FP4' if weights.dtype == torch.int8 else weights.dtype}"
    elif tuple(layer.block_size or ()) != (128, 128):
        problem = f"weight_block_size is {layer.block_size}, not [128, 128]"
    elif layer.activation_scheme != "dynamic":
        problem = f"activation_scheme is {layer.activation_scheme!r}, not 'dynamic'"
    elif weights.shape[1] % 128 or weights.shape[2] % 128:
        problem = f"their widths are {tuple(weights.shape[1:])}, not multiples of 128"
    else:
        return
    raise wk.InvalidArgument(f"warpkiln cannot run these experts: {problem}")


def _fp8_experts(
    layer: Any, hidden_states: torch.Tensor, top_k_index: torch.Tensor, top_k_weights: torch.Tensor
) -> torch.Tensor:
    _check_experts(layer)
    if layer.training and hidden_states.requires_grad:
        raise wk.InvalidArgument("warpkiln has no gradients: call model.eval()")
    down_scales = layer.down_proj_scale_inv
    # Under expert parallelism another rank's expert has an id past the last, which adds 0.
    out = wk.fused_moe(
        hidden_states.bfloat16().contiguous(),
        (layer.gate_up_proj, layer.gate_up_proj_scale_inv.float()),
        (layer.down_proj, down_scales.float()),
        top_k_weights.float().contiguous(),
        top_k_index.contiguous(),
        limit=layer.limit,
        scale_format="ue8m0" if down_scales.element_size() == 1 else "fp32",
    )
    return out.to(hidden_states.dtype)


def _other_experts(*args: Any, **kwargs: Any) -> Any:
    _warn("experts that are not FP8 stay with transformers")
    return ALL_EXPERTS_FUNCTIONS["grouped_mm"](*args, **kwargs)


def _obstacle_in_model(model: Any) -> str | None:
    config = model.config.get_text_config()
    own = config._attn_implementation
    if not model._can_set_attn_implementation():
        return "the model cannot switch its attention"
    if own != "sdpa" and not own.startswith(_NAME):
        return f"its attn_implementation is {own!r}, but warpkiln works beside 'sdpa'"
    # These models build their sparse mask only for an implementation that they know by name.
    if hasattr(config, "index_topk") or hasattr(config, "index_topk_blocks"):
        return "its attention is sparse"
    return None


def _switch_attention(model: Any, min_queries: int) -> None:
    name = _register_attention(min_queries)
    text = model.config.get_text_config()
    parts = [key for key in model.config.sub_configs if getattr(model.config, key) is text]
    model.set_attn_implementation({parts[0]: name} if parts else name)


def _register_attention(min_queries: int) -> str:
    name = _NAME if min_queries == _MIN_QUERIES else f"{_NAME}_from_{min_queries}"
    AttentionInterface.register(name, functools.partial(_attention, min_queries))
    # Without a mask function of its name, transformers would hand over no mask at all.
    AttentionMaskInterface.register(name, _mask)
    return name


def _mask(**given: Any) -> torch.Tensor | None:
    """SDPA's mask. It needs one for a chunk after cached keys, which warpkiln does not."""
    mask = sdpa_mask(**given)
    queries, keys, cached = given["q_length"], given["kv_length"], given.get("q_offset", 0)
    if mask is None or queries == 1:
        return mask
    padding = given.get("attention_mask")
    if (
        given.get("mask_function") is causal_mask_function
        and isinstance(cached, int)
        and (given.get("kv_offset", 0), cached + queries) == (0, keys)
        and (
            padding is None
            or (padding.shape[-1] == keys and not is_tracing(padding) and padding.all())
        )
    ):
        setattr(mask, _ONLY_CAUSAL, True)
    return mask


def _attention(
    min_queries: int,
    module: Any,
    query: torch.Tensor,
    key: torch.Tensor,
    value: torch.Tensor,
    attention_mask: torch.Tensor | None,
    **options: Any,
) -> Any:
    """The tensors are [batch, heads, tokens, d], and the result is [batch, tokens, heads, d]."""
    for name in ("s_aux", "indices", "block_indices"):
        if options.get(name) is not None:
            raise wk.InvalidArgument(f"neither warpkiln nor SDPA can apply attention's {name}")
    if query.shape[2] >= min_queries:
        try:
            return _prefill(module, query, key, value, attention_mask, options), None
        except wk.InvalidArgument as refusal:
            _warn(f"this prefill stays with SDPA: {refusal}")
    return sdpa_attention_forward(module, query, key, value, attention_mask, **options)


def _prefill(
    module: Any,
    query: torch.Tensor,
    key: torch.Tensor,
    value: torch.Tensor,
    mask: torch.Tensor | None,
    options: dict[str, Any],
) -> Any:
    if mask is not None and not hasattr(mask, _ONLY_CAUSAL):
        raise wk.InvalidArgument("its mask has padding, a sliding window or another pattern")
    for name in ("position_bias", "softcap"):
        if options.get(name) is not None:
            raise wk.InvalidArgument(f"it has a {name}")
    if options.get("dropout") or query.requires_grad or key.requires_grad or value.requires_grad:
        raise wk.InvalidArgument("it needs gradients or dropout; use eval() and torch.no_grad()")

    is_causal = options.get("is_causal")
    if is_causal is None:
        is_causal = getattr(module, "is_causal", True)
    if mask is None and is_causal:
        # SDPA's causal mask starts at the first key: the rest is a static cache's empty part.
        key, value = key[:, :, : query.shape[2]], value[:, :, : query.shape[2]]
        if key.shape[2] < query.shape[2]:
            raise wk.InvalidArgument("it has fewer keys than queries")
    if key.shape[2] > (options.get("sliding_window") or key.shape[2]):
        raise wk.InvalidArgument("its sliding window is shorter than the keys")
    q, k, v = (x.transpose(1, 2) for x in (query, key, value))
    return wk.attention(q, k, v, mask is not None or bool(is_causal), options.get("scaling"))


ALL_FP8_EXPERTS_FUNCTIONS.register(_NAME, _fp8_experts)
ALL_EXPERTS_FUNCTIONS.register(_NAME, _other_experts)
_register_attention(_MIN_QUERIES)
