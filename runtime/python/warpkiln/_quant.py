"""quantize and silu_mul_quant."""

from __future__ import annotations

from typing import TYPE_CHECKING, Any

from warpkiln._frameworks import TensorLike, TorchTensor, is_dynamo_compiling
from warpkiln._operators import (
    Fp8Pair,
    GridMode,
    ScaleFormat,
    ScaleLayout,
    Variant,
    call,
    define,
    functions,
    new_fp8,
    pair,
    shaped,
)

if TYPE_CHECKING:
    import torch


def quantize(
    x: TensorLike,
    masked_m: TensorLike | None = None,
    *,
    scale_format: ScaleFormat = "fp32",
    scale_layout: ScaleLayout = "col_major",
    grid_mode: GridMode = "persistent",
    max_rows: int | None = None,
    max_sms: int | None = None,
    pdl: bool = True,
    out: Fp8Pair | None = None,
) -> tuple[torch.Tensor, torch.Tensor]:
    """Turns bf16 rows into FP8 (e4m3fn) values, with one scale for each 128.

    `x` is [M, D], or [E, T, D] with `masked_m` (int32 [E]), the real rows of each expert. Other
    rows are neither read nor written. `max_rows` (a bound on the sum of `masked_m`), `max_sms` and
    `pdl` never change the result. Returns (values, scales), which is `out` if that is given.
    """
    variant = ("quantize", scale_format, scale_layout, grid_mode)
    return _run(variant, x, masked_m, None, max_rows, max_sms, pdl, out)


def silu_mul_quant(
    gateup: TensorLike,
    masked_m: TensorLike | None = None,
    limit: float | None = None,
    scale_format: ScaleFormat = "fp32",
    scale_layout: ScaleLayout = "col_major",
    grid_mode: GridMode = "persistent",
    max_rows: int | None = None,
    *,
    max_sms: int | None = None,
    pdl: bool = True,
    out: Fp8Pair | None = None,
) -> tuple[torch.Tensor, torch.Tensor]:
    """quantize(silu(min(gate, limit)) * clamp(up, -limit, limit)), in one kernel.

    Each row of `gateup` holds D gate values, then D up values. The rest is as for quantize().
    """
    variant = ("silu_mul_quant", scale_format, scale_layout, grid_mode)
    return _run(variant, gateup, masked_m, limit, max_rows, max_sms, pdl, out)


def _run(
    variant: Variant,
    x: Any,
    masked_m: Any,
    limit: float | None,
    max_rows: int | None,
    max_sms: int | None,
    pdl: bool,
    out: Any,
) -> tuple[torch.Tensor, torch.Tensor]:
    q, scales = out if type(out) is tuple and len(out) == 2 else _outputs(variant, x, out)
    # The usual case first, with the cheapest tests: a call has a microsecond to spend in Python.
    if (
        not is_dynamo_compiling()
        and type(x) is type(q) is type(scales) is TorchTensor
        and (masked_m is None or type(masked_m) is TorchTensor)
    ):
        functions[variant](x, masked_m, q, scales, limit, max_rows, max_sms, pdl)
    else:
        call("quant", variant, x, masked_m, q, scales, limit, max_rows, max_sms, pdl)
    return q, scales


def _outputs(variant: Variant, x: Any, out: Any) -> Any:
    name, _, layout, _ = variant
    if out is not None:
        return pair(name, "out", out)
    x = shaped(x, 2, 3)
    if x is None:
        return None, None
    shape = x.shape if name == "quantize" else (*x.shape[:-1], x.shape[-1] // 2)
    return new_fp8(x, shape, layout)


define(
    "quant",
    3,
    "Tensor x, Tensor? masked_m, Tensor(a!) q, Tensor(b!) scales, float? limit, SymInt? max_rows,"
    " SymInt? max_sms, bool pdl",
)
