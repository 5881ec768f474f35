"""FP8 kernels for mixture-of-experts inference, and a JIT for your own CUDA templates."""

from warpkiln._attention import (
    Fp8Qkv,
    attention,
    attention_fp8,
    attention_varlen,
    attention_workspace_bytes,
    quantize_qkv,
    quantize_qkv_workspace_bytes,
)
from warpkiln._deploy import Counters, Model, counters, load_manifest, load_model
from warpkiln._errors import (
    CacheMiss,
    CompileError,
    DriverError,
    Error,
    InvalidArgument,
    TuningError,
    Unavailable,
)
from warpkiln._exchange import combine, dispatch
from warpkiln._gemm import contiguous_gemm, masked_gemm, masked_moe, masked_moe_workspace_bytes
from warpkiln._library import configure
from warpkiln._quant import quantize, silu_mul_quant
from warpkiln._routed import (
    fused_moe,
    fused_moe_workspace_bytes,
    moe_align_block_size,
    moe_align_workspace_bytes,
    sorted_gemm,
)
from warpkiln._template import Template
from warpkiln._timer import Timer
from warpkiln._tuning import Candidate, TuningResult

__all__ = [
    "CacheMiss",
    "Candidate",
    "CompileError",
    "Counters",
    "DriverError",
    "Error",
    "Fp8Qkv",
    "InvalidArgument",
    "Model",
    "Template",
    "Timer",
    "TuningError",
    "TuningResult",
    "Unavailable",
    "attention",
    "attention_fp8",
    "attention_varlen",
    "attention_workspace_bytes",
    "combine",
    "configure",
    "contiguous_gemm",
    "counters",
    "dispatch",
    "fused_moe",
    "fused_moe_workspace_bytes",
    "load_manifest",
    "load_model",
    "masked_gemm",
    "masked_moe",
    "masked_moe_workspace_bytes",
    "moe_align_block_size",
    "moe_align_workspace_bytes",
    "quantize",
    "quantize_qkv",
    "quantize_qkv_workspace_bytes",
    "silu_mul_quant",
    "sorted_gemm",
]
