"""The grouped GEMMs and the masked expert layer. They need a Hopper GPU."""

from __future__ import annotations

from typing import TYPE_CHECKING, Any

from warpkiln._frameworks import HAS_TORCH, TensorLike
from warpkiln._operators import Fp8Pair, GridMode, ScaleFormat, call, define, pair, shaped

if TYPE_CHECKING or HAS_TORCH:
    import torch


def masked_gemm(
    a: Fp8Pair,
    w: Fp8Pair,
    masked_m: TensorLike,
    expected_m: int | None = None,
    *,
    grid_mode: GridMode = "persistent",
    max_sms: int | None = None,
    pdl: bool = True,
    out: TensorLike | None = None,
) -> torch.Tensor:
    """out[e] = a[e] @ w[e].T in bf16, for the first masked_m[e] rows. No other row is written.

    `a` is [E, T, K] with scales in any layout of quantize(). `w` is [E, N, K] with an fp32 scale
    for each 128 x 128 block. `expected_m` (the mean rows of an expert), `max_sms` and `pdl` never
    change the result.
    """
    return _gemm("masked_gemm", grid_mode, a, w, masked_m, out, 1, expected_m, max_sms, pdl)


def contiguous_gemm(
    a: Fp8Pair,
    w: Fp8Pair,
    row_ends: TensorLike,
    alignment: int = 1,
    expected_m: int | None = None,
    *,
    grid_mode: GridMode = "persistent",
    max_sms: int | None = None,
    pdl: bool = True,
    out: TensorLike | None = None,
) -> torch.Tensor:
    """masked_gemm() over the flat rows of `a`, which is [M, K].

    Expert e has the rows from row_ends[e - 1], rounded up to `alignment`, to row_ends[e].
    """
    return _gemm(
        "contiguous_gemm", grid_mode, a, w, row_ends, out, alignment, expected_m, max_sms, pdl
    )


def masked_moe(
    recv_x: Fp8Pair,
    w13: Fp8Pair,
    w2: Fp8Pair,
    masked_m: TensorLike,
    limit: float | None = None,
    scale_format: ScaleFormat = "fp32",
    expected_m: int | None = None,
    *,
    grid_mode: GridMode = "persistent",
    max_sms: int | None = None,
    pdl: bool = True,
    out: TensorLike | None = None,
    workspace: TensorLike | None = None,
) -> torch.Tensor:
    """masked_gemm() with `w13`, silu_mul_quant() and masked_gemm() with `w2`, in two kernels.

    `recv_x` is [E, T, H], `w13` [E, 2 D, H] and `w2` [E, H, D]. `scale_format` is that of the
    activations, which `workspace` holds: uint8, of at least masked_moe_workspace_bytes().
    """
    x, x_scales = pair("masked_moe", "recv_x", recv_x)
    up, up_scales = pair("masked_moe", "w13", w13)
    down, down_scales = pair("masked_moe", "w2", w2)
    result: Any = _new_result(x, down, 3) if out is None else out
    if workspace is None:
        like, weights = shaped(x, 3), shaped(down, 3)
        if like is not None and weights is not None:
            size = masked_moe_workspace_bytes(like.shape[0], like.shape[1], weights.shape[2])
            workspace = like.new_empty(size, dtype=torch.uint8)
    tensors = (x, x_scales, up, up_scales, down, down_scales, masked_m, result, workspace)
    variant = ("masked_moe", scale_format, grid_mode)
    call("masked_moe", variant, *tensors, limit, expected_m, max_sms, pdl)
    return result


def masked_moe_workspace_bytes(experts: int, capacity: int, d: int) -> int:
    """The FP8 activations [E, T, D] and their scales."""
    return experts * (capacity * d + (capacity + 3) // 4 * 4 * (d // 128) * 4)


def _gemm(name: str, grid_mode: str, a: Any, w: Any, counts: Any, out: Any, *numbers: Any) -> Any:
    rows, row_scales = pair(name, "a", a)
    weights, weight_scales = pair(name, "w", w)
    if out is None:
        out = _new_result(rows, weights, 3 if name == "masked_gemm" else 2)
    call("gemm", (name, grid_mode), rows, row_scales, weights, weight_scales, counts, out, *numbers)
    return out


def _new_result(rows: Any, weights: Any, rank: int) -> Any:
    rows, weights = shaped(rows, rank), shaped(weights, 3)
    if rows is None or weights is None:
        return None
    return rows.new_empty(*rows.shape[:-1], weights.shape[1], dtype=torch.bfloat16)


_HINTS = "SymInt? expected_m, SymInt? max_sms, bool pdl"
define(
    "gemm",
    1,
    "Tensor a, Tensor a_scales, Tensor w, Tensor w_scales, Tensor counts, Tensor(a!) out,"
    f" SymInt alignment, {_HINTS}",
)
define(
    "masked_moe",
    2,
    "Tensor x, Tensor x_scales, Tensor w13, Tensor w13_scales, Tensor w2, Tensor w2_scales,"
    f" Tensor masked_m, Tensor(a!) out, Tensor(b!) workspace, float? limit, {_HINTS}",
)
