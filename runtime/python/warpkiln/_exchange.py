"""dispatch and combine: into the masked layout and back, on one GPU."""

from __future__ import annotations

from typing import TYPE_CHECKING, Any

from warpkiln._errors import InvalidArgument
from warpkiln._frameworks import HAS_TORCH, TensorLike
from warpkiln._operators import (
    Fp8Pair,
    ScaleFormat,
    ScaleLayout,
    call,
    define,
    is_count,
    new_fp8,
    pair,
    shaped,
)

if TYPE_CHECKING or HAS_TORCH:
    import torch


def dispatch(
    x: TensorLike,
    topk_ids: TensorLike,
    num_experts: int,
    first_expert: int = 0,
    capacity: int | None = None,
    *,
    scale_format: ScaleFormat = "fp32",
    scale_layout: ScaleLayout = "col_major",
    pdl: bool = True,
    out: tuple[Fp8Pair, TensorLike, TensorLike] | None = None,
) -> tuple[tuple[torch.Tensor, torch.Tensor], torch.Tensor, torch.Tensor]:
    """Quantises bf16 tokens [M, H] into rows of the `num_experts` experts from `first_expert` on.

    Other ids in `topk_ids` [M, k] are dropped. `capacity` is T, by default and at least M. Returns
    (recv_x, masked_m, places), which is `out` if that is given. combine() takes `places`.
    """
    results: Any = (
        _new_results(x, topk_ids, num_experts, capacity, scale_layout) if out is None else out
    )
    if not isinstance(results, (tuple, list)) or len(results) != 3:
        raise InvalidArgument("dispatch: out must be (recv_x, masked_m, places)")
    (q, scales), masked_m, places = pair("dispatch", "recv_x", results[0]), results[1], results[2]
    tensors = (x, topk_ids, q, scales, masked_m, places)
    variant = ("dispatch", scale_format, scale_layout)
    call("dispatch", variant, *tensors, num_experts, first_expert, capacity, pdl)
    return (q, scales), masked_m, places


def combine(
    y: TensorLike,
    topk_weights: TensorLike,
    places: TensorLike,
    *,
    pdl: bool = True,
    out: TensorLike | None = None,
) -> torch.Tensor:
    """Each token's sum of its rows in `y` (bf16 [E, T, H]) times `topk_weights` (fp32 [M, k]).

    `places` is from dispatch(). A dropped slot adds exactly 0. Returns bf16 [M, H].
    """
    if out is None:
        rows, slots = shaped(y, 3), shaped(places, 2)
        if rows is not None and slots is not None:
            out = rows.new_empty(slots.shape[0], rows.shape[2], dtype=torch.bfloat16)
    call("combine", ("combine",), y, topk_weights, places, out, pdl)
    return out


def _new_results(x: Any, ids: Any, experts: Any, capacity: Any, layout: str) -> Any:
    x, ids = shaped(x, 2), shaped(ids, 2)
    if (
        x is None
        or ids is None
        or not is_count(experts)
        or not (capacity is None or is_count(capacity))
    ):
        return (None, None), None, None  # C++ names what is wrong.
    shape = (experts, x.shape[0] if capacity is None else capacity, x.shape[1])
    masked_m = x.new_empty(experts, dtype=torch.int32)
    return new_fp8(x, shape, layout), masked_m, x.new_empty(*ids.shape, dtype=torch.int32)


define(
    "dispatch",
    2,
    "Tensor x, Tensor topk_ids, Tensor(a!) q, Tensor(b!) scales, Tensor(c!) masked_m,"
    " Tensor(d!) places, SymInt num_experts, SymInt first_expert, SymInt? capacity, bool pdl",
)
define("combine", 0, "Tensor y, Tensor topk_weights, Tensor places, Tensor(a!) out, bool pdl")
