"""Rotating sets of masked tensors, laid out as `warpkiln bench` lays out its own."""

from dataclasses import dataclass

import torch

from graph_timer import GraphTimer

EXPERTS = 64
CAPACITY = 4096
PICKS = 6
GROUP = 128
SKEW = {"even": 0.0, "zipf": 1.2}
WINDOW_ALIGNMENT = 8


@dataclass
class Call:
    gateup: torch.Tensor
    masked_m: torch.Tensor
    q: torch.Tensor
    scales: torch.Tensor
    rows: int

    def relative_error(self, limit: float | None) -> float:
        """The relative L2 error of the dequantised real rows."""
        is_real = torch.arange(CAPACITY, device="cuda") < self.masked_m[:, None]
        gate, up = self.gateup[is_real].float().chunk(2, dim=-1)
        if limit is not None:
            gate, up = gate.clamp(max=limit), up.clamp(-limit, limit)
        expected = torch.nn.functional.silu(gate) * up
        codes = self.q.view(torch.uint8)[is_real].view(self.q.dtype).float()
        actual = codes * self.scales[is_real].repeat_interleave(GROUP, dim=-1)
        return float((actual - expected).norm() / expected.norm())


class MaskedInputs:
    def __init__(self, d: int, rows: int, routing: str, timer: GraphTimer) -> None:
        self.d = d
        self.rows = rows
        self.bytes = rows * (5 * d + 4 * d // GROUP)
        self.windows: list[tuple[int, int, torch.Tensor]] = []
        weights = torch.arange(1, EXPERTS + 1) ** -SKEW[routing]
        torch.manual_seed(0)
        copy = first_row = 0
        for _ in range(timer.rotations(self.bytes)):
            counts = torch.multinomial(weights, rows, replacement=True).bincount(minlength=EXPERTS)
            tallest = int(counts.max())
            if first_row + tallest > CAPACITY:
                copy, first_row = copy + 1, 0
            self.windows.append((copy, first_row, counts.int().cuda()))
            first_row += tallest + -tallest % WINDOW_ALIGNMENT

        all_rows = ((copy + 1) * EXPERTS + 1) * CAPACITY
        self.gateup = torch.empty(all_rows, 2 * d, dtype=torch.bfloat16, device="cuda").normal_(
            0, 2
        )
        self.q = torch.empty(all_rows, d, dtype=torch.float8_e4m3fn, device="cuda")
        self.scales = torch.empty(all_rows * d // GROUP, device="cuda")

    def poison_outputs(self) -> None:
        for output in (self.q, self.scales):
            output.view(torch.uint8).fill_(0xFF)

    def calls(self, column_major_scales: bool) -> list[Call]:
        groups = self.d // GROUP
        row_stride, group_stride = (1, CAPACITY) if column_major_scales else (groups, 1)
        calls = []
        for copy, first_row, counts in self.windows:
            start = copy * EXPERTS * CAPACITY
            window = slice(start + first_row, start + first_row + EXPERTS * CAPACITY)
            gateup, q = (t[window].view(EXPERTS, CAPACITY, -1) for t in (self.gateup, self.q))
            scales = self.scales.as_strided(
                (EXPERTS, CAPACITY, groups),
                (CAPACITY * groups, row_stride, group_stride),
                start * groups + first_row * row_stride,
            )
            calls.append(Call(gateup, counts, q, scales, self.rows))
        return calls
