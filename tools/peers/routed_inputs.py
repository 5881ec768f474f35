"""Rotating routings for the sort and the routed layer, as in `warpkiln bench`."""

import functools
import math
from dataclasses import dataclass

import torch

import warpkiln as wk
from contest import Contender
from gemm_inputs import Pair, dequantized, random_weights, require_close

# Against fp64 without any quantising: the tokens' and the activations' cost about 4.6% together.
LAYER_TOLERANCE = 0.06
# Two right layers differ by 2%, because ties flip FP8 codes, and by more if one rounds the
# activation to bf16 as well.
PEER_TOLERANCE = 0.04
CHECKED_TOKENS = 4


@dataclass(frozen=True)
class Model:
    name: str
    h: int
    d: int
    experts: int
    top_k: int


@dataclass
class LayerCall:
    x: torch.Tensor
    w13: Pair
    w2: Pair
    topk_weights: torch.Tensor
    topk_ids: torch.Tensor
    out: torch.Tensor
    workspace: torch.Tensor


@dataclass
class AlignCall:
    topk_ids: torch.Tensor
    block_size: int
    experts: int
    tables: tuple[torch.Tensor, ...] = ()


def random_ids(tokens: int, experts: int, top_k: int, skew: float = 0) -> torch.Tensor:
    odds = torch.arange(1.0, experts + 1, device="cuda") ** -skew
    return torch.multinomial(odds.expand(tokens, experts), top_k)


@functools.lru_cache(maxsize=1)
def weights_of(model: Model) -> tuple[Pair, Pair]:
    return (
        random_weights(model.experts, 2 * model.d, model.h),
        random_weights(model.experts, model.h, model.d),
    )


class LayerInputs:
    """Each rotation puts the same load on the experts that have rested longest."""

    def __init__(self, model: Model, tokens: int, skew: float, timer: wk.Timer) -> None:
        torch.manual_seed(0)
        h, d, experts, top_k = model.h, model.d, model.experts, model.top_k
        active, ranks = random_ids(tokens, experts, top_k, skew).unique(return_inverse=True)
        self.bytes = len(active) * 3 * h * d + tokens * 4 * h
        self.flops = tokens * top_k * 6 * h * d
        x = torch.randn(tokens, h, device="cuda").bfloat16()
        inputs = (x, *weights_of(model), torch.rand(tokens, top_k, device="cuda"))
        size = wk.fused_moe_workspace_bytes(tokens, top_k, experts, h, d)
        outputs = (torch.empty_like(x), x.new_empty(size, dtype=torch.uint8))
        seats = torch.randperm(experts, device="cuda").int()
        self._calls = [
            LayerCall(*inputs, seats[(ranks + turn * len(active)) % experts], *outputs)
            for turn in range(math.lcm(len(active), experts) // len(active))
        ]
        self._first_result: torch.Tensor | None = None

    def calls(self, contender: Contender) -> list[LayerCall]:
        return self._calls

    def check(self, contender: Contender) -> None:
        call = self._calls[0]
        call.out.fill_(math.nan)
        contender.launch(call)
        result = call.out.float()
        if self._first_result is None:
            self._first_result = result
        last = range(len(result))[-CHECKED_TOKENS:]
        expected = torch.stack([exact_row(call, token) for token in last])
        require_close("the reference", result[-CHECKED_TOKENS:], expected, LAYER_TOLERANCE)
        require_close("the first contender", result, self._first_result, PEER_TOLERANCE)


def exact_row(call: LayerCall, token: int) -> torch.Tensor:
    rows = []
    for expert in call.topk_ids[token].tolist():
        gate, up = (dequantized(call.w13, expert) @ call.x[token].double()).chunk(2)
        rows.append(dequantized(call.w2, expert) @ (torch.nn.functional.silu(gate) * up))
    return call.topk_weights[token].double() @ torch.stack(rows)


class AlignInputs:
    """A router has just written the ids, so all calls share them."""

    def __init__(self, tokens: int, timer: wk.Timer) -> None:
        torch.manual_seed(0)
        self._call = AlignCall(random_ids(tokens, 256, 8).int(), 64, 256)
        self.bytes = 2 * self._call.topk_ids.nbytes
        self.flops = 0

    def calls(self, contender: Contender) -> list[AlignCall]:
        return [self._call]

    def check(self, contender: Contender) -> None:
        """Peers leave the order within an expert open."""
        call = self._call
        contender.launch(call)
        sorted_ids, expert_ids, used = call.tables
        ids = call.topk_ids.flatten()
        listed = sorted_ids[: int(used)]
        is_real = listed < len(ids)
        labels = expert_ids.repeat_interleave(call.block_size)[: len(listed)]
        has_all = torch.equal(listed[is_real].sort().values, torch.arange(len(ids)).to(listed))
        if not has_all or not torch.equal(ids[listed[is_real]], labels[is_real]):
            raise RuntimeError("the tables do not list each pair once, under its expert")
