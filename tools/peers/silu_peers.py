"""Other libraries' masked SiLU-mul-quant kernels, as of SGLang 1.0.1 and vLLM 0.36."""

import math
from collections.abc import Callable
from dataclasses import dataclass
from importlib import import_module

import torch

from masked_inputs import EXPERTS, GROUP, PICKS, Call

LIMIT = 10.0


@dataclass
class Peer:
    name: str
    launch: Callable[[Call], object]
    clamps: bool = False
    column_major_scales: bool = False


def v4_kernel(name: str, module: str) -> Peer:
    kernel = import_module(module).silu_and_mul_masked_post_quant
    return Peer(
        name,
        lambda c: kernel(
            c.gateup, c.q, c.scales, GROUP, c.masked_m, topk=PICKS, swiglu_limit=LIMIT
        ),
        clamps=True,
    )


def sglang_v4() -> Peer:
    return v4_kernel("SGLang V4", "sglang.kernels.ops.moe.dsv4")


def sglang_v4_padded() -> Peer:
    """The same kernel in SGLang 0.5.12, where it has a CTA for each possible row."""
    return v4_kernel("SGLang V4 padded", "sglang.jit_kernel.deepseek_v4")


def sglang_group_quant() -> Peer:
    module = import_module("sglang.kernels.ops.quantization.per_token_group_quant")
    return Peer(
        "SGLang group quant",
        lambda c: module.per_token_group_quant(
            c.gateup,
            c.q,
            c.scales,
            fuse_silu_and_mul=True,
            masked_m=c.masked_m,
            expected_m=math.ceil(c.rows / EXPERTS),
        ),
        column_major_scales=True,
    )


def sglang_triton() -> Peer:
    module = import_module("sglang.kernels.ops.moe.ep_moe_kernels")
    kernel = module.silu_and_mul_masked_post_quant_fwd
    return Peer("SGLang Triton", lambda c: kernel(c.gateup, c.q, c.scales, GROUP, c.masked_m))


def vllm_cuda() -> Peer:
    import_module("vllm._C_stable_libtorch")
    kernel = torch.ops._C.persistent_masked_m_silu_mul_quant
    return Peer(
        "vLLM",
        lambda c: kernel(c.gateup, c.masked_m, c.q, c.scales, False, LIMIT),
        clamps=True,
        column_major_scales=True,
    )


PEERS = [sglang_v4, sglang_v4_padded, sglang_group_quant, sglang_triton, vllm_cuda]
