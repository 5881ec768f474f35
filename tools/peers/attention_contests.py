"""Attention against cuDNN and the FlashAttention-3 of vLLM 0.36."""

from collections.abc import Callable
from functools import partial
from importlib import import_module
from typing import Any

import torch
from torch.nn.attention import SDPBackend, sdpa_kernel
from torch.nn.functional import scaled_dot_product_attention

import warpkiln as wk
from attention_inputs import CODE_SCALE, AttentionInputs, Call, Shape
from contest import Contender, Contest, Inputs


def from_fp8(name: str, layout: str) -> Contender:
    def launch(c: Call) -> object:
        return wk.attention_fp8(
            *c.fp8[layout],
            **c.packed,
            causal=c.shape.causal,
            out=c.view(c.out),
            workspace=c.workspace,
        )

    return Contender(name, launch)


def warpkiln() -> Contender:
    return from_fp8("warpkiln", "permuted")


def warpkiln_plain() -> Contender:
    return from_fp8("warpkiln, plain V", "plain")


def warpkiln_bf16() -> Contender:
    def launch(c: Call) -> object:
        attend: Callable[..., object] = wk.attention_varlen if c.packed else wk.attention
        return attend(
            *c.inputs, **c.packed, causal=c.shape.causal, out=c.view(c.out), workspace=c.workspace
        )

    return Contender("warpkiln from bf16", launch)


def flash_attention(name: str, is_fp8: bool) -> Contender:
    """Its FP8 kernel has a second level of sums, and so stays right at long context."""
    attend = import_module("vllm.vllm_flash_attn").flash_attn_varlen_func

    def launch(c: Call) -> object:
        scales = {f"{x}_descale": c.scale for x in "qkv" if is_fp8}
        lengths = (max(c.shape.queries), c.cu_q, max(c.shape.keys), c.cu_k)
        inputs = c.codes if is_fp8 else (c.q, c.k, c.v)
        return attend(*inputs, *lengths, causal=c.shape.causal, out=c.out, fa_version=3, **scales)

    return Contender(name, launch)


def fa3_fp8() -> Contender:
    return flash_attention("FA3 FP8", True)


def fa3_bf16() -> Contender:
    return flash_attention("FA3 bf16", False)


def require_batch(c: Call) -> None:
    if c.packed or c.shape.earlier_keys:
        raise NotImplementedError("only equal lengths are set up for cuDNN")


def cudnn() -> Contender:
    def launch(c: Call) -> object:
        require_batch(c)
        with sdpa_kernel(SDPBackend.CUDNN_ATTENTION):
            inputs = [x.transpose(1, 2) for x in c.inputs]
            out = scaled_dot_product_attention(*inputs, is_causal=c.shape.causal, enable_gqa=True)
        return out.transpose(1, 2)

    return Contender("cuDNN bf16", launch)


def cudnn_fp8() -> Contender:
    """Through nvidia-cudnn-frontend. Its output is FP8 too."""
    frontend = import_module("cudnn")
    handle, types = frontend.create_handle(), frontend.data_type
    # Dequantising Q, K, V and P, then quantising P and the output.
    factors = [
        torch.full((1, 1, 1, 1), factor, device="cuda")
        for factor in (CODE_SCALE, CODE_SCALE, CODE_SCALE, 1 / 256, 256.0, 1 / CODE_SCALE)
    ]
    maxima = [torch.empty_like(factors[0]) for _ in range(2)]
    plans: dict[Shape, tuple[Any, list[Any], torch.Tensor]] = {}

    def plan(shape: Shape, tensors: list[torch.Tensor]) -> tuple[Any, list[Any], torch.Tensor]:
        graph = frontend.pygraph(
            io_data_type=types.FP8_E4M3,
            intermediate_data_type=types.FLOAT,
            compute_data_type=types.FLOAT,
            handle=handle,
        )
        nodes = [graph.tensor_like(x) for x in tensors[:-3]]
        out, _, *largest = graph.sdpa_fp8(
            *nodes, generate_stats=False, attn_scale=shape.d**-0.5, use_causal_mask=shape.causal
        )
        for node, x in zip([out, *largest], tensors[-3:], strict=True):
            node.set_output(True).set_dim(x.shape).set_stride(x.stride()).set_data_type(x.dtype)
        graph.build([frontend.heur_mode.A])
        workspace = torch.empty(graph.get_workspace_size() + 1, dtype=torch.uint8, device="cuda")
        return graph, [*nodes, out, *largest], workspace

    def launch(c: Call) -> object:
        require_batch(c)
        codes = torch.empty_like(c.codes[0])
        q, k, v, out = (c.view(x).transpose(1, 2) for x in (*c.codes, codes))
        tensors = [q, k, v, *factors, out, *maxima]
        if c.shape not in plans:
            plans[c.shape] = plan(c.shape, tensors)
        graph, nodes, workspace = plans[c.shape]
        frontend.set_stream(handle=handle, stream=torch.cuda.current_stream().cuda_stream)
        graph.execute(dict(zip(nodes, tensors, strict=True)), workspace, handle=handle)
        return codes

    return Contender("cuDNN FP8", launch)


def cases(shapes: dict[str, Shape]) -> dict[str, Callable[[wk.Timer], Inputs]]:
    return {name: partial(AttentionInputs, shape) for name, shape in shapes.items()}


def ragged(sequences: int, longest: int) -> tuple[int, ...]:
    generator = torch.Generator().manual_seed(0)
    return tuple(torch.randint(16, longest, (sequences,), generator=generator).tolist())


BATCHES_OF_16K = {
    f"d = {d}, {length // 1024}k" + (", causal" if causal else ""): Shape(
        (length,) * (16384 // length), causal, d, 2048 // d, 2048 // d
    )
    for d, lengths in ((128, (1024, 4096, 16384)), (64, (16384,)), (256, (16384,)))
    for causal in (False, True)
    for length in lengths
}
grouped = partial(Shape, causal=True, heads=32, kv_heads=8)
PREFILLS = {
    f"{length}": grouped((length,)) for length in (128, 512, 777, 1500, 2048, 3000, 5000, 8192)
} | {
    "512 after 16384": grouped((512,), earlier_keys=16384),
    "30 of up to 1000": grouped(ragged(30, 1000)),
    "8 of up to 4000": grouped(ragged(8, 4000)),
}
CONTENDERS = [warpkiln, warpkiln_plain, warpkiln_bf16, fa3_fp8, fa3_bf16, cudnn_fp8, cudnn]

CONTESTS = [
    Contest("attention", "attention, 16384 tokens in all", cases(BATCHES_OF_16K), CONTENDERS),
    Contest("attention-others", "attention, causal, 32 and 8 heads", cases(PREFILLS), CONTENDERS),
]
