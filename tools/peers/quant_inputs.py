"""Rotating sets of tensors for quantize and silu_mul_quant, laid out as in `warpkiln bench`."""

from dataclasses import dataclass

import torch

import warpkiln as wk
from contest import Contender

EXPERTS = 64
CAPACITY = 4096
PICKS = 6
GROUP = 128
LIMIT = 10.0
SKEW = {"even": 0.0, "zipf": 1.2}
WINDOW_ALIGNMENT = 8
# FP8 alone is 2.7% off. This only guards against timing a kernel that is called wrongly.
MAX_RELATIVE_ERROR = 0.04

CLAMPS = frozenset({"clamps"})
COLUMN_MAJOR = frozenset({"column-major scales"})


@dataclass
class Call:
    x: torch.Tensor
    masked_m: torch.Tensor | None
    q: torch.Tensor
    scales: torch.Tensor
    rows: int

    @property
    def is_gated(self) -> bool:
        return bool(self.x.shape[-1] > self.q.shape[-1])

    def relative_error(self, clamps: bool) -> float:
        """The relative L2 error of the dequantised real rows."""
        real = ...
        if self.masked_m is not None:
            real = torch.arange(CAPACITY, device="cuda") < self.masked_m[:, None]
        expected = self.x[real].float()
        if self.is_gated:
            gate, up = expected.chunk(2, dim=-1)
            if clamps:
                gate, up = gate.clamp(max=LIMIT), up.clamp(-LIMIT, LIMIT)
            expected = torch.nn.functional.silu(gate) * up
        codes = self.q.view(torch.uint8)[real].view(self.q.dtype).float()
        actual = codes * self.scales[real].repeat_interleave(GROUP, dim=-1)
        return float((actual - expected).norm() / expected.norm())


@dataclass
class Window:
    copy: int
    first_row: int = 0
    counts: torch.Tensor | None = None


def masked_windows(rows: int, routing: str, rotations: int) -> list[Window]:
    """Most of a masked tensor is unused, so many rotations share one copy of it."""
    weights = torch.arange(1, EXPERTS + 1) ** -SKEW[routing]
    windows = []
    copy = first_row = 0
    for _ in range(rotations):
        counts = torch.multinomial(weights, rows, replacement=True).bincount(minlength=EXPERTS)
        tallest = int(counts.max())
        if first_row + tallest > CAPACITY:
            copy, first_row = copy + 1, 0
        windows.append(Window(copy, first_row, counts.int().cuda()))
        first_row += tallest + -tallest % WINDOW_ALIGNMENT
    return windows


class QuantInputs:
    """`routing` is even, zipf, or plain for a matrix without masked_m."""

    flops = 0

    def __init__(self, is_gated: bool, d: int, rows: int, routing: str, timer: wk.Timer) -> None:
        width = 2 * d if is_gated else d
        self.rows = rows
        self.groups = d // GROUP
        self.bytes = rows * (2 * width + d + 4 * self.groups)
        rotations = timer.rotations(self.bytes)
        torch.manual_seed(0)
        if routing == "plain":
            self.shape: tuple[int, ...] = (rows,)
            self.pitch = self.copy_rows = rows + -rows % 4
            self.windows = [Window(copy) for copy in range(rotations)]
        else:
            self.shape = (EXPERTS, CAPACITY)
            self.pitch, self.copy_rows = CAPACITY, EXPERTS * CAPACITY
            self.windows = masked_windows(rows, routing, rotations)

        all_rows = (self.windows[-1].copy + 1) * self.copy_rows + self.pitch
        self.x = torch.empty(all_rows, width, dtype=torch.bfloat16, device="cuda").normal_(0, 2)
        self.q = torch.empty(all_rows, d, dtype=torch.float8_e4m3fn, device="cuda")
        self.scales = torch.empty(all_rows * self.groups, device="cuda")

    def calls(self, contender: Contender) -> list[Call]:
        return [self._call(window, contender) for window in self.windows]

    def check(self, contender: Contender) -> None:
        for output in (self.q, self.scales):
            output.view(torch.uint8).fill_(0xFF)
        call = self._call(self.windows[0], contender)
        contender.launch(call)
        error = call.relative_error(contender.traits >= CLAMPS)
        if not error < MAX_RELATIVE_ERROR:
            raise RuntimeError(f"{error:.1%} off the reference")

    def _call(self, window: Window, contender: Contender) -> Call:
        start = window.copy * self.copy_rows
        first = start + window.first_row
        rows = slice(first, first + torch.Size(self.shape).numel())
        x, q = (tensor[rows].view(*self.shape, -1) for tensor in (self.x, self.q))
        strides = (1, self.pitch) if contender.traits >= COLUMN_MAJOR else (self.groups, 1)
        scales = self.scales.as_strided(
            (*self.shape, self.groups),
            (self.pitch * self.groups, *strides)[-len(self.shape) - 1 :],
            start * self.groups + window.first_row * strides[0],
        )
        return Call(x, window.counts, q, scales, self.rows)
