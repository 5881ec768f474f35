"""Tensors for comparing attention, and its reference."""

from dataclasses import dataclass
from itertools import accumulate

import torch

import warpkiln as wk
from contest import Contender

#: Against fp32 on the bf16 inputs. It only has to tell FP8's rounding from a wrong result.
MOST_ERROR = 0.15
CHECKED_ROWS = 256
#: Of the peers' FP8 tensors.
CODE_SCALE = 6.5 / 448


@dataclass(frozen=True)
class Shape:
    queries: tuple[int, ...]
    """Of each sequence."""
    causal: bool
    d: int = 128
    heads: int = 16
    kv_heads: int = 16
    earlier_keys: int = 0

    @property
    def keys(self) -> tuple[int, ...]:
        return tuple(length + self.earlier_keys for length in self.queries)

    @property
    def is_ragged(self) -> bool:
        return len(set(self.queries)) > 1


class Call:
    """The sequences are packed. Equal ones can also be seen as a batch."""

    def __init__(self, shape: Shape) -> None:
        self.shape = shape
        self.q, self.k, self.v = (
            torch.randn(sum(lengths), heads, shape.d, device="cuda").bfloat16()
            for lengths, heads in [(shape.queries, shape.heads)]
            + 2 * [(shape.keys, shape.kv_heads)]
        )
        self.cu_q, self.cu_k = (
            torch.tensor([0, *accumulate(lengths)], dtype=torch.int32, device="cuda")
            for lengths in (shape.queries, shape.keys)
        )
        self.out = torch.empty_like(self.q)
        sizes = (len(shape.queries), len(self.q), len(self.k), shape.heads, shape.kv_heads, shape.d)
        self.workspace = self.q.new_empty(wk.attention_workspace_bytes(*sizes), dtype=torch.uint8)
        self.packed = (
            {"cu_seqlens_q": self.cu_q, "cu_seqlens_k": self.cu_k} if shape.is_ragged else {}
        )
        self.inputs = [self.view(x) for x in (self.q, self.k, self.v)]
        self.fp8 = {
            layout: wk.quantize_qkv(*self.inputs, **self.packed, v_layout=layout)
            for layout in ("plain", "permuted")
        }
        self.scale = torch.full((len(shape.queries), shape.kv_heads), CODE_SCALE, device="cuda")
        self.codes = [
            (x.float() / CODE_SCALE).to(torch.float8_e4m3fn) for x in (self.q, self.k, self.v)
        ]

    def view(self, x: torch.Tensor) -> torch.Tensor:
        return x if self.shape.is_ragged else x.unflatten(0, (len(self.shape.queries), -1))


class AttentionInputs:
    def __init__(self, shape: Shape, timer: wk.Timer) -> None:
        queries, keys = sum(shape.queries), sum(shape.keys)
        self.bytes = shape.d * (3 * queries * shape.heads + 2 * keys * shape.kv_heads)
        pairs = sum(
            q * k - (q * (q - 1) // 2 if shape.causal else 0)
            for q, k in zip(shape.queries, shape.keys, strict=True)
        )
        self.flops = 4 * pairs * shape.heads * shape.d
        self._calls = [Call(shape) for _ in range(timer.rotations(self.bytes))]

    def calls(self, _contender: Contender) -> list[Call]:
        return self._calls

    def check(self, contender: Contender) -> None:
        """The last rows of the last sequence. A contender may return a tensor of its own."""
        call, shape = self._calls[0], self._calls[0].shape
        call.out.fill_(torch.nan)
        result = contender.launch(call)
        assert isinstance(result, torch.Tensor)
        rows, keys = min(shape.queries[-1], CHECKED_ROWS), shape.keys[-1]
        group = shape.heads // shape.kv_heads
        k, v = (x[-keys:].float().repeat_interleave(group, 1) for x in (call.k, call.v))
        logits = torch.einsum("qhd,khd->hqk", call.q[-rows:].float(), k) * shape.d**-0.5
        if shape.causal:
            hidden = torch.ones_like(logits[0], dtype=torch.bool).triu(keys - rows + 1)
            logits.masked_fill_(hidden, -torch.inf)
        expected = torch.einsum("hqk,khd->qhd", logits.softmax(-1), v)
        actual = result.float().reshape(call.q.shape)
        if result.dtype == torch.float8_e4m3fn:
            actual *= CODE_SCALE
        error = float((actual[-rows:] - expected).norm() / expected.norm())
        if not (error < MOST_ERROR and actual.isfinite().all()):
            raise ValueError(f"{contender.name} is {error:.1%} off")
