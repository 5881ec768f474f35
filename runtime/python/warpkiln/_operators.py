"""What the operators' functions share: the way to C++, and the shapes of what they allocate."""

from __future__ import annotations

import functools
from collections.abc import Callable, Sequence
from numbers import Integral
from typing import TYPE_CHECKING, Any, Literal

from warpkiln._errors import InvalidArgument
from warpkiln._frameworks import (
    DIRECT_TYPES,
    HAS_TORCH,
    TensorLike,
    TorchTensor,
    as_torch,
    call_with_any_tensors,
    define_operator,
    is_compiling,
    is_dynamo_compiling,
    require_torch,
)
from warpkiln._library import Function, native, on_configure

if TYPE_CHECKING or HAS_TORCH:
    import torch

ScaleFormat = Literal["fp32", "ue8m0"]
ScaleLayout = Literal["row_major", "col_major", "packed"]
GridMode = Literal["persistent", "padded"]
Fp8Pair = tuple[TensorLike, TensorLike]
#: An operator's name, then the options that its C++ function is made for.
Variant = tuple[str, ...]
#: Which of the arguments is a workspace, and how to make one from them.
Workspace = tuple[int, Callable[[Sequence[Any]], Any]]


class _Functions(dict[Variant, Function]):
    def __missing__(self, variant: Variant) -> Function:
        name, *options = variant
        return self.setdefault(variant, native(name)(*options))


functions = _Functions()
on_configure(functions.clear)


def define(family: str, options: int, arguments: str, workspace: Workspace | None = None) -> None:
    """Makes the custom operator of a family of functions, which takes a variant and `arguments`."""

    def run(*given: Any) -> None:
        args = list(given[options + 1 :])
        if workspace is not None and args[workspace[0]] is None:
            args[workspace[0]] = workspace[1](args)
        functions[given[: options + 1]](*args)

    variant = "".join(f"str option{i}, " for i in range(options + 1))
    define_operator(f"{family}({variant}{arguments}) -> ()", run)


def call(family: str, variant: Variant, *arguments: Any) -> None:
    if not is_dynamo_compiling() and DIRECT_TYPES.issuperset(map(type, arguments)):
        functions[variant](*arguments)
    elif is_compiling():
        getattr(torch.ops.warpkiln, family)(*variant, *arguments)
    else:
        call_with_any_tensors(functions[variant], *arguments)


def pair(operation: str, name: str, value: Any) -> Any:
    if not isinstance(value, (tuple, list)) or len(value) != 2:
        raise InvalidArgument(f"{operation}: {name} must be a pair of tensors: (values, scales)")
    return value


def shaped(value: Any, *ranks: int) -> Any:
    """The input as PyTorch's, for allocating from. None if C++ is going to refuse it."""
    if type(value) is not TorchTensor:
        require_torch("a call that allocates its results")
        value = as_torch(value)
    return value if isinstance(value, torch.Tensor) and value.dim() in ranks else None


def is_count(value: Any) -> bool:
    return isinstance(value, (int, Integral, torch.SymInt)) and not value < 0


def new_fp8(
    like: torch.Tensor, shape: Sequence[int], layout: str
) -> tuple[torch.Tensor, torch.Tensor]:
    scales_shape, strides, dtype = (_scales if is_compiling() else _cached_scales)(shape, layout)
    values = like.new_empty(*shape, dtype=torch.float8_e4m3fn)
    return values, like.new_empty_strided(scales_shape, strides, dtype=dtype)


def _scales(values_shape: Sequence[int], layout: str) -> tuple[Any, ...]:
    """The shape, strides and type of scale_tensor() in C++."""
    *experts, rows, d = values_shape
    columns = (d + 511) // 512 if layout == "packed" else d // 128
    pitch = (rows + 3) // 4 * 4
    strides = (rows * columns, columns, 1) if layout == "row_major" else (pitch * columns, 1, pitch)
    return (
        (*experts, rows, columns),
        strides[:1] * len(experts) + strides[1:],
        torch.int32 if layout == "packed" else torch.float32,
    )


_cached_scales = functools.lru_cache(maxsize=4096)(_scales)
