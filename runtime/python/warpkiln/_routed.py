"""The sorted layout and the routed expert layer. Pair p is slot p % k of token p // k."""

from __future__ import annotations

import functools
from typing import TYPE_CHECKING, Any

from warpkiln._errors import InvalidArgument
from warpkiln._frameworks import HAS_TORCH, TensorLike, is_compiling
from warpkiln._library import native
from warpkiln._operators import (
    Fp8Pair,
    GridMode,
    ScaleFormat,
    call,
    define,
    is_count,
    pair,
    shaped,
)

if TYPE_CHECKING or HAS_TORCH:
    import torch

_MOST_BLOCK_SIZE = 256


def moe_align_block_size(
    topk_ids: TensorLike,
    block_size: int,
    num_experts: int,
    expert_map: TensorLike | None = None,
    *,
    pdl: bool = True,
    out: tuple[TensorLike, TensorLike, TensorLike] | None = None,
    workspace: TensorLike | None = None,
) -> tuple[torch.Tensor, torch.Tensor, torch.Tensor]:
    """Sorts the pairs of `topk_ids` [M, k] by expert, stably, and pads each expert to whole blocks.

    Returns vLLM's (sorted_token_ids, expert_ids, num_padded), which is `out` if that is given. An
    id out of range, or one that `expert_map` turns into -1, is dropped.
    """
    tables: Any = _new_tables(topk_ids, block_size, num_experts) if out is None else out
    if not isinstance(tables, (tuple, list)) or len(tables) != 3:
        raise InvalidArgument(
            "moe_align_block_size: out must be (sorted_token_ids, expert_ids, num_padded)"
        )
    if workspace is None and not is_compiling():
        workspace = _new_align_workspace(topk_ids, num_experts)
    tensors = (topk_ids, expert_map, *tables, workspace)
    call("moe_align", ("moe_align_block_size",), *tensors, block_size, num_experts, pdl)
    return tables[0], tables[1], tables[2]


def sorted_gemm(
    a: Fp8Pair,
    w: Fp8Pair,
    sorted_token_ids: TensorLike,
    expert_ids: TensorLike,
    num_padded: TensorLike,
    block_size: int,
    top_k: int = 1,
    topk_weights: TensorLike | None = None,
    expected_m: int | None = None,
    *,
    grid_mode: GridMode = "persistent",
    max_sms: int | None = None,
    pdl: bool = True,
    out: TensorLike | None = None,
) -> torch.Tensor:
    """out[p] = a[p // top_k] @ w[e].T in bf16, for each pair p that the tables list under expert e.

    A layer's first GEMM passes top_k = k, and its second `topk_weights` [M, k] instead, which
    multiply the rows. The row of a pair that is not listed is 0, or is left alone in a given `out`.
    """
    rows, row_scales = pair("sorted_gemm", "a", a)
    weights, weight_scales = pair("sorted_gemm", "w", w)
    if out is None:
        like, experts = shaped(rows, 2), shaped(weights, 3)
        if like is not None and experts is not None and is_count(top_k):
            out = like.new_zeros(like.shape[0] * top_k, experts.shape[1], dtype=torch.bfloat16)
    tables = (sorted_token_ids, expert_ids, num_padded)
    tensors = (rows, row_scales, weights, weight_scales, *tables, topk_weights, out)
    numbers = (block_size, top_k, expected_m, max_sms, pdl)
    call("sorted_gemm", ("sorted_gemm", grid_mode), *tensors, *numbers)
    return out


def fused_moe(
    x: TensorLike | Fp8Pair,
    w13: Fp8Pair,
    w2: Fp8Pair,
    topk_weights: TensorLike,
    topk_ids: TensorLike,
    limit: float | None = None,
    scale_format: ScaleFormat = "fp32",
    expert_map: TensorLike | None = None,
    *,
    max_sms: int | None = None,
    pdl: bool = True,
    out: TensorLike | None = None,
    workspace: TensorLike | None = None,
) -> torch.Tensor:
    """Each token's sum of weight * silu_mul_quant(x @ w13[e].T) @ w2[e].T over its experts.

    `x` is bf16 [M, H], or a pair from quantize(). `w13` is [E, 2 D, H] and `w2` [E, H, D]. A slot
    whose id is out of range, or that `expert_map` turns into -1, adds exactly 0. `out` may be `x`.
    `workspace` is uint8, of at least fused_moe_workspace_bytes().
    """
    tokens, scales = pair("fused_moe", "x", x) if isinstance(x, (tuple, list)) else (x, None)
    up, up_scales = pair("fused_moe", "w13", w13)
    down, down_scales = pair("fused_moe", "w2", w2)
    if out is None and (like := shaped(tokens, 2)) is not None:
        out = like.new_empty(*like.shape, dtype=torch.bfloat16)
    if workspace is None and not is_compiling():
        workspace = _new_fused_workspace(topk_ids, down)
    weights = (up, up_scales, down, down_scales)
    tensors = (tokens, scales, *weights, topk_weights, topk_ids, expert_map, out, workspace)
    call("fused_moe", ("fused_moe", scale_format), *tensors, limit, max_sms, pdl)
    return out


@functools.lru_cache(maxsize=4096)
def moe_align_workspace_bytes(pairs: int, num_experts: int) -> int:
    """It is 0 up to 8192 pairs."""
    return int(native("moe_align_workspace_bytes")(pairs, num_experts))


@functools.lru_cache(maxsize=4096)
def fused_moe_workspace_bytes(tokens: int, top_k: int, experts: int, h: int, d: int) -> int:
    """Enough for any smaller batch too. It stops growing at 32768 tokens."""
    return int(native("fused_moe_workspace_bytes")(tokens, top_k, experts, h, d))


def _new_tables(ids: Any, block_size: Any, experts: Any) -> Any:
    """As long as MoeAlign::sorted_length() in C++."""
    ids = shaped(ids, 2)
    has_blocks = is_count(block_size) and 0 < block_size <= _MOST_BLOCK_SIZE
    if ids is None or not has_blocks or not is_count(experts):
        return None, None, None  # C++ names what is wrong.
    pairs = ids.numel()
    blocks = (pairs + min(pairs, experts) * (block_size - 1)) // block_size
    return [ids.new_empty(size, dtype=torch.int32) for size in (blocks * block_size, blocks, 1)]


def _new_align_workspace(ids: Any, experts: Any) -> Any:
    ids = shaped(ids, 2)
    if ids is None or not is_count(experts):
        return None
    size = moe_align_workspace_bytes(ids.numel(), experts)
    return ids.new_empty(size, dtype=torch.uint8) if size > 0 else None


def _new_fused_workspace(ids: Any, w2: Any) -> Any:
    ids, w2 = shaped(ids, 2), shaped(w2, 3)
    if ids is None or w2 is None:
        return None
    return w2.new_empty(fused_moe_workspace_bytes(*ids.shape, *w2.shape), dtype=torch.uint8)


# A compiled graph leaves the workspaces to the operators, which know the real sizes.
define(
    "moe_align",
    0,
    "Tensor topk_ids, Tensor? expert_map, Tensor(a!) sorted_token_ids, Tensor(b!) expert_ids,"
    " Tensor(c!) num_padded, Tensor(d!)? workspace, SymInt block_size, SymInt num_experts,"
    " bool pdl",
    (5, lambda args: _new_align_workspace(args[0], args[7])),
)
define(
    "sorted_gemm",
    1,
    "Tensor a, Tensor a_scales, Tensor w, Tensor w_scales, Tensor sorted_token_ids,"
    " Tensor expert_ids, Tensor num_padded, Tensor? topk_weights, Tensor(a!) out,"
    " SymInt block_size, SymInt top_k, SymInt? expected_m, SymInt? max_sms, bool pdl",
)
define(
    "fused_moe",
    1,
    "Tensor x, Tensor? x_scales, Tensor w13, Tensor w13_scales, Tensor w2, Tensor w2_scales,"
    " Tensor topk_weights, Tensor topk_ids, Tensor? expert_map, Tensor(a!) out,"
    " Tensor(b!)? workspace, float? limit, SymInt? max_sms, bool pdl",
    (10, lambda args: _new_fused_workspace(args[7], args[4])),
)
