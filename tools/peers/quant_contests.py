"""quantize and silu_mul_quant against their peers, as of SGLang 1.0.1 and vLLM 0.36."""

import math
from collections.abc import Callable
from functools import partial
from importlib import import_module

import torch

import warpkiln as wk
from contest import Contender, Contest, Inputs
from quant_inputs import (
    CAPACITY,
    CLAMPS,
    COLUMN_MAJOR,
    EXPERTS,
    GROUP,
    LIMIT,
    PICKS,
    Call,
    QuantInputs,
)


def warpkiln() -> Contender:
    def launch(c: Call) -> object:
        if c.is_gated:
            return wk.silu_mul_quant(
                c.x, c.masked_m, LIMIT, max_rows=CAPACITY * PICKS, out=(c.q, c.scales)
            )
        return wk.quantize(c.x, out=(c.q, c.scales))

    return Contender("warpkiln", launch, CLAMPS | COLUMN_MAJOR)


def torch_compile() -> Contender:
    def quantize(x: torch.Tensor, q: torch.Tensor, scales: torch.Tensor) -> None:
        values = x.float()
        if x.shape != q.shape:
            gate, up = values.chunk(2, dim=-1)
            values = torch.nn.functional.silu(gate.clamp(max=LIMIT)) * up.clamp(-LIMIT, LIMIT)
        groups = values.unflatten(-1, (-1, GROUP))
        scale = groups.abs().amax(-1).clamp(min=1e-10) / 448
        q.copy_((groups / scale[..., None]).flatten(-2))
        scales.copy_(scale)

    torch.compiler.reset()
    compiled = torch.compile(quantize, fullgraph=True, dynamic=False)
    return Contender("torch.compile", lambda c: compiled(c.x, c.q, c.scales), CLAMPS)


def plain_triton() -> Contender:
    return Contender("Plain Triton", import_module("triton_baseline").launch, CLAMPS)


def v4_kernel(name: str, module: str) -> Contender:
    kernel = import_module(module).silu_and_mul_masked_post_quant
    return Contender(
        name,
        lambda c: kernel(c.x, c.q, c.scales, GROUP, c.masked_m, topk=PICKS, swiglu_limit=LIMIT),
        CLAMPS,
    )


def sglang_v4() -> Contender:
    return v4_kernel("SGLang V4", "sglang.kernels.ops.moe.dsv4")


def sglang_v4_padded() -> Contender:
    """The same kernel in SGLang 0.5.12, where it has a CTA for each possible row."""
    return v4_kernel("SGLang V4 padded", "sglang.jit_kernel.deepseek_v4")


def sglang_group_quant() -> Contender:
    module = import_module("sglang.kernels.ops.quantization.per_token_group_quant")
    return Contender(
        "SGLang group quant",
        lambda c: module.per_token_group_quant(
            c.x,
            c.q,
            c.scales,
            fuse_silu_and_mul=c.is_gated,
            masked_m=c.masked_m,
            expected_m=None if c.masked_m is None else math.ceil(c.rows / EXPERTS),
        ),
        COLUMN_MAJOR,
    )


def sglang_triton() -> Contender:
    kernel = import_module(
        "sglang.kernels.ops.moe.ep_moe_kernels"
    ).silu_and_mul_masked_post_quant_fwd
    return Contender("SGLang Triton", lambda c: kernel(c.x, c.q, c.scales, GROUP, c.masked_m))


def vllm_masked() -> Contender:
    import_module("vllm._C_stable_libtorch")
    kernel = torch.ops._C.persistent_masked_m_silu_mul_quant
    return Contender(
        "vLLM",
        lambda c: kernel(c.x, c.masked_m, c.q, c.scales, False, LIMIT),
        CLAMPS | COLUMN_MAJOR,
    )


def vllm_plain() -> Contender:
    import_module("vllm._C_stable_libtorch")

    def launch(c: Call) -> None:
        if c.is_gated:
            torch.ops._C.silu_and_mul_per_block_quant(c.q, c.x, c.scales, GROUP)
        else:
            limits = (1e-10, -448.0, 448.0)
            torch.ops._C.per_token_group_fp8_quant(
                c.x, c.q, c.scales, GROUP, *limits, False, False, False
            )

    return Contender("vLLM", launch)


def deep_gemm() -> Contender:
    """Its helper is written in PyTorch, and allocates its results."""
    cast = import_module("deep_gemm.utils.math").per_token_cast_to_fp8

    def launch(c: Call) -> None:
        results = cast(c.x, use_ue8m0=False)
        if not torch.cuda.is_current_stream_capturing():  # Only the check needs them in place.
            c.q, c.scales = results

    return Contender("DeepGEMM", launch)


def cases(
    is_gated: bool, widths: list[int], loads: list[tuple[int, str]]
) -> dict[str, Callable[[wk.Timer], Inputs]]:
    return {
        f"{rows} x {d}" + (", Zipf" if routing == "zipf" else ""): partial(
            QuantInputs, is_gated, d, rows, routing
        )
        for d in widths
        for rows, routing in loads
    }


MASKED_LOADS = [(48, "even"), (384, "even"), (6144, "even"), (6144, "zipf"), (24576, "even")]
PLAIN_LOADS = [(rows, "plain") for rows in (1, 64, 777, 16384)]
PLAIN_CONTENDERS = [warpkiln, sglang_group_quant, vllm_plain, plain_triton, torch_compile]

CONTESTS = [
    Contest(
        "masked",
        "Masked silu_mul_quant",
        cases(True, [2048, 3072], MASKED_LOADS),
        [
            warpkiln,
            sglang_v4,
            sglang_v4_padded,
            sglang_group_quant,
            sglang_triton,
            vllm_masked,
            plain_triton,
        ],
    ),
    Contest("plain", "Plain silu_mul_quant", cases(True, [1408], PLAIN_LOADS), PLAIN_CONTENDERS),
    Contest(
        "quantize", "quantize", cases(False, [4096], PLAIN_LOADS), [*PLAIN_CONTENDERS, deep_gemm]
    ),
]
