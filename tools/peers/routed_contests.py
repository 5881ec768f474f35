"""The sort and the routed layer against vLLM's Triton path, as of vLLM 0.36."""

from collections.abc import Callable
from functools import partial
from importlib import import_module

import torch

import warpkiln as wk
from contest import Contender, Contest, Inputs
from gemm_inputs import GROUP, Pair
from routed_inputs import AlignCall, AlignInputs, LayerCall, LayerInputs, Model

VLLM_MOE = "vllm.model_executor.layers.fused_moe"


def warpkiln() -> Contender:
    def launch(c: LayerCall) -> object:
        return wk.fused_moe(
            c.x, c.w13, c.w2, c.topk_weights, c.topk_ids, out=c.out, workspace=c.workspace
        )

    return Contender("warpkiln", launch)


def vllm() -> Contender:
    """The steps of its TritonExperts, with the tiles that it would choose. There is no limit, with
    which it would not fuse the activation and the quantiser."""
    moe = import_module(f"{VLLM_MOE}.fused_moe")
    blocks = [GROUP, GROUP]

    def new_rows(like: torch.Tensor, rows: int, width: int) -> Pair:
        values = like.new_empty(rows, width, dtype=torch.float8_e4m3fn)
        return values, like.new_empty(rows, width // GROUP, dtype=torch.float32)

    def launch(c: LayerCall) -> None:
        (tokens, top_k), (experts, h, d) = c.topk_ids.shape, c.w2[0].shape
        config = moe.try_get_optimal_moe_config(
            c.w13[0].shape, c.w2[0].shape, top_k, "fp8_w8a8", tokens, blocks
        )
        x, between = new_rows(c.x, tokens, h), new_rows(c.x, tokens * top_k, d)
        torch.ops._C.per_token_group_fp8_quant(
            c.x, *x, GROUP, 1e-10, -448.0, 448.0, False, False, False
        )
        tables = moe._prepare_expert_assignment(c.topk_ids, config, tokens, top_k, experts, None)
        kinds = (moe.tl.bfloat16, True, False, False, False, False, blocks)

        def gemm(a: Pair, w: Pair, is_down: bool) -> torch.Tensor:
            out = c.x.new_empty(tokens, top_k, w[0].shape[1])
            routing = (c.topk_weights, *tables, is_down, 1 if is_down else top_k)
            moe.invoke_fused_moe_triton_kernel(
                a[0], w[0], out, a[1], w[1], *routing, config, *kinds
            )
            return out

        gateup = gemm(x, c.w13, False).flatten(0, 1)
        torch.ops._C.silu_and_mul_per_block_quant(between[0], gateup, between[1], GROUP)
        moe.ops.moe_sum(gemm(between, c.w2, True), c.out)

    return Contender("vLLM", launch)


def sorter(name: str, align: Callable[..., tuple[torch.Tensor, ...]]) -> Contender:
    def launch(c: AlignCall) -> None:
        tables = align(c.topk_ids, c.block_size, c.experts)
        if not torch.cuda.is_current_stream_capturing():  # Only the check needs them.
            c.tables = tables

    return Contender(name, launch)


def warpkiln_align() -> Contender:
    return sorter("warpkiln", wk.moe_align_block_size)


def vllm_align() -> Contender:
    return sorter("vLLM", import_module(f"{VLLM_MOE}.moe_align_block_size").moe_align_block_size)


def cases(loads: list[tuple[Model, int, float]]) -> dict[str, Callable[[wk.Timer], Inputs]]:
    return {
        f"{model.name}, {tokens}" + (", Zipf" if skew else ""): partial(
            LayerInputs, model, tokens, skew
        )
        for model, tokens, skew in loads
    }


QWEN = Model("Qwen3-30B", 2048, 768, 128, 8)
V3 = Model("V3 at TP8", 7168, 256, 256, 8)
FLASH = Model("V4-Flash", 4096, 2048, 256, 6)
MIXTRAL = Model("Mixtral", 4096, 14336, 8, 2)
OTHER_MODELS = (
    Model("Qwen3-235B", 4096, 1536, 128, 8),
    Model("Kimi-K2 at TP8", 7168, 256, 384, 8),
    Model("V4-Pro at TP8", 7168, 384, 384, 6),
    MIXTRAL,
    Model("D = 1408", 2048, 1408, 64, 6),
)
BATCHES = (1, 16, 64, 256, 1024, 4096, 16384)
OTHER_LOADS = ((3, 0), (8, 0), (100, 0), (777, 0), (2048, 0), (5000, 0), (256, 1.2), (4096, 1.2))
ODD_LOADS = ((3, 0), (100, 0), (777, 0), (5000, 0), (777, 1.2), (5000, 1.2))

CONTESTS = [
    Contest(
        "routed",
        "fused_moe",
        cases([(model, tokens, 0) for model in (QWEN, V3, FLASH) for tokens in BATCHES]),
        [warpkiln, vllm],
    ),
    Contest(
        "routed-others",
        "fused_moe, other loads",
        cases(
            [(model, tokens, skew) for model in (QWEN, V3, FLASH) for tokens, skew in OTHER_LOADS]
            + [(MIXTRAL, tokens, 0) for tokens in (1, 16, 256, 4096)]
        ),
        [warpkiln, vllm],
    ),
    Contest(
        "routed-models",
        "fused_moe, other models",
        cases([(model, tokens, skew) for model in OTHER_MODELS for tokens, skew in ODD_LOADS]),
        [warpkiln, vllm],
    ),
    Contest(
        "align",
        "moe_align_block_size",
        {f"{tokens}": partial(AlignInputs, tokens) for tokens in (1, 64, 1024, 8192, 65536)},
        [warpkiln_align, vllm_align],
    ),
]
