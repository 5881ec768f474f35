"""FP8 attention for prefill, and its quantiser.

B sequences have T queries of H heads, and S keys of G heads, where G divides H. With cu_seqlens
(int32 [B + 1]) they are packed: each tensor that has a T or an S loses its first axis.
"""

from __future__ import annotations

import functools
from collections.abc import Callable
from typing import TYPE_CHECKING, Any, Literal, NamedTuple

from warpkiln._errors import InvalidArgument
from warpkiln._frameworks import HAS_TORCH, TensorLike, is_compiling
from warpkiln._library import native
from warpkiln._operators import Fp8Pair, call, define, pair, shaped

if TYPE_CHECKING or HAS_TORCH:
    import torch

VLayout = Literal["plain", "permuted"]
#: (keys, scores, values) of the key that each sequence and KV head does not take from FP8.
Sinks = tuple[TensorLike, TensorLike, TensorLike]

_COUNTER_BYTES = 16


class Fp8Qkv(NamedTuple):
    """The first arguments of attention_fp8()."""

    q: Fp8Pair
    k: Fp8Pair
    v: Fp8Pair
    v_layout: VLayout
    score_offsets: TensorLike | None = None
    sinks: Sinks | None = None


def attention(
    q: TensorLike,
    k: TensorLike,
    v: TensorLike,
    causal: bool = False,
    softmax_scale: float | None = None,
    return_lse: bool = False,
    *,
    max_sms: int | None = None,
    pdl: bool = True,
    out: Any = None,
    workspace: TensorLike | None = None,
) -> Any:
    """softmax(q k^T * softmax_scale) v through FP8, for bf16 q [B, T, H, d] and k, v [B, S, G, d].

    The causal mask is anchored at the bottom right. Returns bf16 [B, T, H, d], or with `return_lse`
    a pair of that and each row's log-sum-exp (fp32 [B, H, T]); `out` is the same, and may be `q`.
    `workspace` is uint8, of at least attention_workspace_bytes().
    """
    options = (causal, softmax_scale, max_sms, pdl)
    return _attend(("attention",), (q, k, v, None, None), return_lse, out, workspace, options)


def attention_varlen(
    q: TensorLike,
    k: TensorLike,
    v: TensorLike,
    cu_seqlens_q: TensorLike,
    cu_seqlens_k: TensorLike,
    *,
    causal: bool = False,
    softmax_scale: float | None = None,
    return_lse: bool = False,
    max_sms: int | None = None,
    pdl: bool = True,
    out: Any = None,
    workspace: TensorLike | None = None,
) -> Any:
    """attention() for packed sequences. The rows of tokens outside them are not written."""
    inputs = (q, k, v, cu_seqlens_q, cu_seqlens_k)
    options = (causal, softmax_scale, max_sms, pdl)
    return _attend(("attention",), inputs, return_lse, out, workspace, options)


def attention_fp8(
    q: Fp8Pair,
    k: Fp8Pair,
    v: Fp8Pair,
    v_layout: VLayout,
    score_offsets: TensorLike | None = None,
    sinks: Sinks | None = None,
    *,
    cu_seqlens_q: TensorLike | None = None,
    cu_seqlens_k: TensorLike | None = None,
    causal: bool = False,
    softmax_scale: float | None = None,
    return_lse: bool = False,
    max_sms: int | None = None,
    pdl: bool = True,
    out: Any = None,
    workspace: TensorLike | None = None,
) -> Any:
    """attention() from FP8, as in attention_fp8(*quantize_qkv(q, k, v)).

    `v` is transposed: [B, G, d, columns]. Its layout has no default, as a wrong one would go
    unnoticed. Scales are fp32, [B, G] or a single value. `workspace` is 16 bytes of uint8.
    """
    inputs = (
        *_flattened("attention_fp8", "", q, k, v, score_offsets, sinks),
        cu_seqlens_q,
        cu_seqlens_k,
    )
    options = (causal, softmax_scale, max_sms, pdl)
    return _attend(("attention_fp8", v_layout), inputs, return_lse, out, workspace, options)


def quantize_qkv(
    q: TensorLike,
    k: TensorLike,
    v: TensorLike,
    *,
    cu_seqlens_q: TensorLike | None = None,
    cu_seqlens_k: TensorLike | None = None,
    per_tensor: bool = False,
    center_keys: bool = True,
    rotate: bool = True,
    find_sinks: bool = True,
    v_layout: VLayout = "permuted",
    pdl: bool = True,
    out: Fp8Qkv | None = None,
    workspace: TensorLike | None = None,
) -> Fp8Qkv:
    """The inputs of attention_fp8(), with a scale for each sequence and KV head, or `per_tensor`.

    Without `center_keys` and `rotate`, a scale is max / 448 and the codes are the inputs over it.
    A given `out` decides the scales' shape, the layout and whether sinks are found. `workspace` is
    uint8, of at least quantize_qkv_workspace_bytes().
    """
    inputs = (q, k, v, cu_seqlens_q, cu_seqlens_k)
    if out is None:
        out = _new_qkv(inputs, per_tensor, center_keys, find_sinks, v_layout)
    elif not isinstance(out, Fp8Qkv):
        raise InvalidArgument("quantize_qkv: out must be an Fp8Qkv")
    if workspace is None and not is_compiling():
        workspace = _new_workspace(quantize_qkv_workspace_bytes, inputs)
    results = _flattened("quantize_qkv", "out.", out.q, out.k, out.v, out.score_offsets, out.sinks)
    variant = ("quantize_qkv", out.v_layout)
    call("quantize_qkv", variant, *inputs, *results, workspace, center_keys, rotate, pdl)
    return out


@functools.lru_cache(maxsize=4096)
def attention_workspace_bytes(
    sequences: int, queries: int, keys: int, heads: int, kv_heads: int, head_dim: int
) -> int:
    """`queries` and `keys` count all the sequences' tokens. Enough for any smaller call too."""
    sizes = (sequences, queries, keys, heads, kv_heads, head_dim)
    return int(native("attention_workspace_bytes")(*sizes))


@functools.lru_cache(maxsize=4096)
def quantize_qkv_workspace_bytes(
    sequences: int, queries: int, keys: int, heads: int, kv_heads: int, head_dim: int
) -> int:
    """As attention_workspace_bytes()."""
    sizes = (sequences, queries, keys, heads, kv_heads, head_dim)
    return int(native("quantize_qkv_workspace_bytes")(*sizes))


def _attend(
    variant: tuple[str, ...],
    inputs: tuple[Any, ...],
    return_lse: bool,
    out: Any,
    workspace: Any,
    options: tuple[Any, ...],
) -> Any:
    name = variant[0]
    if out is None:
        like = shaped(inputs[0], 3, 4)
        out = None if like is None else like.new_empty(*like.shape, dtype=torch.bfloat16)
        if return_lse:
            out = out, None if like is None else _new_per_row(like)
    elif return_lse and not (isinstance(out, (tuple, list)) and len(out) == 2):
        raise InvalidArgument(f"{name}: with return_lse, out must be a pair of tensors: (out, lse)")
    if workspace is None and not is_compiling():
        workspace = _WORKSPACES[name](inputs)
    call(name, variant, *inputs, *(out if return_lse else (out, None)), workspace, *options)
    return out


def _flattened(
    operation: str, prefix: str, q: Any, k: Any, v: Any, offsets: Any, sinks: Any
) -> tuple[Any, ...]:
    if sinks is not None and not (isinstance(sinks, (tuple, list)) and len(sinks) == 3):
        raise InvalidArgument(f"{operation}: {prefix}sinks must be (keys, scores, values)")
    return (
        *pair(operation, prefix + "q", q),
        *pair(operation, prefix + "k", k),
        *pair(operation, prefix + "v", v),
        offsets,
        *((None, None, None) if sinks is None else sinks),
    )


def _new_per_row(q: torch.Tensor) -> torch.Tensor:
    *batch, tokens, heads, _ = q.shape
    return q.new_empty(*batch, heads, tokens, dtype=torch.float32)


def _described(inputs: Any) -> Any:
    """q and k as PyTorch's, and the number of sequences. None if C++ is going to refuse them."""
    q, k, _, starts = inputs[:4]
    rank = 4 if starts is None else 3
    q, k = shaped(q, rank), shaped(k, rank)
    if q is None or k is None:
        return None
    if starts is None:
        return q, k, q.shape[0]
    starts = shaped(starts, 1)
    return None if starts is None or starts.shape[0] == 0 else (q, k, starts.shape[0] - 1)


def _new_qkv(
    inputs: Any, per_tensor: bool, center_keys: bool, find_sinks: bool, v_layout: VLayout
) -> Any:
    """V^T has v_columns() of C++."""
    described = _described(inputs)
    if described is None:
        nothing: Any = (None, None)
        return Fp8Qkv(nothing, nothing, nothing, v_layout)
    q, k, sequences = described
    *batch, keys, kv_heads, d = k.shape
    runs = (keys + 15) // 16 if batch else keys // 16 + sequences

    def new(*shape: int) -> Fp8Pair:
        scales = q.new_empty(() if per_tensor else (sequences, kv_heads), dtype=torch.float32)
        return q.new_empty(*shape, dtype=torch.float8_e4m3fn), scales

    offsets = _new_per_row(q) if center_keys else None
    sinks = None
    if find_sinks:
        places = q.new_empty(sequences, kv_heads, dtype=torch.int32)
        sinks = places, _new_per_row(q), q.new_empty(*places.shape, d, dtype=torch.bfloat16)
    transposed = new(*batch, kv_heads, d, 16 * runs)
    return Fp8Qkv(new(*q.shape), new(*k.shape), transposed, v_layout, offsets, sinks)


def _new_workspace(size_of: Callable[..., int], inputs: Any) -> Any:
    described = _described(inputs)
    if described is None:
        return None
    q, k, sequences = described
    *batch, queries, heads, d = q.shape
    keys, kv_heads = k.shape[-3:-1]
    times = sequences if batch else 1
    try:
        size = size_of(sequences, times * queries, times * keys, heads, kv_heads, d)
    except InvalidArgument:
        return None  # The call names the tensor.
    return q.new_empty(size, dtype=torch.uint8)


def _new_counter(inputs: Any) -> Any:
    like = shaped(inputs[0], 3, 4)
    return None if like is None else like.new_empty(_COUNTER_BYTES, dtype=torch.uint8)


_WORKSPACES: dict[str, Callable[[Any], Any]] = {
    "attention": functools.partial(_new_workspace, attention_workspace_bytes),
    "attention_fp8": _new_counter,
}
_INPUTS = "Tensor q, Tensor k, Tensor v"
_PACKED = "Tensor? cu_seqlens_q, Tensor? cu_seqlens_k"
_RESULTS = (
    "Tensor(a!) out, Tensor(b!)? lse, Tensor(c!)? workspace, bool causal, float? softmax_scale,"
    " SymInt? max_sms, bool pdl"
)

define("attention", 0, f"{_INPUTS}, {_PACKED}, {_RESULTS}", (7, _WORKSPACES["attention"]))
define(
    "attention_fp8",
    1,
    "Tensor q, Tensor q_scales, Tensor k, Tensor k_scales, Tensor v, Tensor v_scales,"
    " Tensor? score_offsets, Tensor? sink_keys, Tensor? sink_scores, Tensor? sink_values,"
    f" {_PACKED}, {_RESULTS}",
    (14, _new_counter),
)
define(
    "quantize_qkv",
    1,
    f"{_INPUTS}, {_PACKED}, Tensor(a!) q8, Tensor(b!) q_scales, Tensor(c!) k8, Tensor(d!) k_scales,"
    " Tensor(e!) v8, Tensor(f!) v_scales, Tensor(g!)? score_offsets, Tensor(h!)? sink_keys,"
    " Tensor(i!)? sink_scores, Tensor(j!)? sink_values, Tensor(k!)? workspace,"
    " bool center_keys, bool rotate, bool pdl",
    (15, functools.partial(_new_workspace, quantize_qkv_workspace_bytes)),
)
