"""Times the host side of the Python package, beside Triton's, and the rate of `warpkiln warm`."""

import json
import runpy
import statistics
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable, Mapping
from pathlib import Path

import torch

import warpkiln as wk

ROOT = Path(__file__).parents[2]
EXAMPLE = ROOT / "docs" / "examples" / "rms_norm.py"
ROUNDS = 301
BURST = 100  # Short enough that the driver's queue never fills.
START_UP = """
import time, torch
x = torch.ones(1, 128, device="cuda").bfloat16()
start = time.perf_counter()
import warpkiln
imported = time.perf_counter()
warpkiln.quantize(x)
print(imported - start, time.perf_counter() - imported)
"""


def show(name: str, value: float, unit: str) -> None:
    print(f"{name:<52}{value:>9.2f} {unit}", flush=True)


def time_start_up() -> None:
    runs = [subprocess.check_output([sys.executable, "-c", START_UP]).split() for _ in range(3)]
    for index, name in enumerate(["import warpkiln, after torch", "First call, from a warm disk"]):
        show(name, 1e3 * statistics.median(float(run[index]) for run in runs), "ms")


def time_calls(calls: Mapping[str, Callable[[], object]]) -> None:
    samples: dict[str, list[float]] = {name: [] for name in calls}
    for _ in range(ROUNDS):
        for name, call in calls.items():
            torch.cuda.synchronize()
            start = time.perf_counter()
            for _ in range(BURST):
                call()
            samples[name].append((time.perf_counter() - start) / BURST)
    for name, seconds in samples.items():
        show(name, 1e6 * statistics.median(seconds), "us")


def eager_calls() -> dict[str, Callable[[], object]]:
    sys.path.append(str(ROOT / "tools" / "peers"))
    from triton_baseline import quantize_rows

    gateup = torch.randn(8, 4, 4096, device="cuda").bfloat16()
    counts = torch.ones(8, dtype=torch.int32, device="cuda")
    x, weight = gateup[0], gateup[1, 0]
    q, scales = masked_out = wk.silu_mul_quant(gateup, counts)
    plain_out = wk.quantize(x)
    rows_q, rows_scales = wk.quantize(x, scale_layout="row_major")
    rms_norm = runpy.run_path(str(EXAMPLE))["template"]
    return {
        "silu_mul_quant, masked, outputs given": lambda: wk.silu_mul_quant(
            gateup, counts, limit=10.0, out=masked_out
        ),
        "quantize, outputs given": lambda: wk.quantize(x, out=plain_out),
        "quantize, allocating its outputs": lambda: wk.quantize(x),
        "A template with five arguments": lambda: rms_norm(
            x, weight, rows_q, rows_scales, 1e-6, grid=4, block=lambda p: 32 * p["WARPS"], D=4096
        ),
        "Triton, masked, outputs given": lambda: quantize_rows[1, 2, 8](
            gateup, counts, q, scales, 4, 10.0, 2048, True, 8
        ),
    }


def layer_calls() -> dict[str, Callable[[], object]]:
    """They have no rows, so that the GPU keeps up with the host."""
    x = torch.randn(4, 256, device="cuda").bfloat16()
    ids = torch.full((4, 2), -1, device="cuda")
    weights = torch.rand(4, 2, device="cuda")
    recv_x, counts, places = received = wk.dispatch(x, ids, 2)
    w13, w2 = (
        (
            torch.randn(2, 256, k, device="cuda").to(torch.float8_e4m3fn),
            torch.ones(2, 2, k // 128, device="cuda"),
        )
        for k in (256, 128)
    )
    y = wk.masked_gemm(recv_x, w13, counts)
    workspace = x.new_empty(wk.masked_moe_workspace_bytes(2, 4, 128), dtype=torch.uint8)
    tables = wk.moe_align_block_size(ids, 4, 2)
    q, rows = wk.quantize(x), x.repeat(2, 1)
    space = x.new_empty(wk.fused_moe_workspace_bytes(4, 2, 2, 256, 128), dtype=torch.uint8)
    one, one_weight, one_id = x[:1], weights[:1], ids[:1]
    return {
        "moe_align_block_size, outputs given": lambda: wk.moe_align_block_size(
            ids, 4, 2, out=tables
        ),
        "sorted_gemm, output given": lambda: wk.sorted_gemm(q, w13, *tables, 4, 2, out=rows),
        "fused_moe, one token, output and workspace given": lambda: wk.fused_moe(
            one, w13, w2, one_weight, one_id, out=one, workspace=space
        ),
        "fused_moe, output and workspace given": lambda: wk.fused_moe(
            x, w13, w2, weights, ids, out=x, workspace=space
        ),
        "fused_moe, allocating": lambda: wk.fused_moe(x, w13, w2, weights, ids),
        "dispatch, outputs given": lambda: wk.dispatch(x, ids, 2, out=received),
        "masked_gemm, output given": lambda: wk.masked_gemm(recv_x, w13, counts, out=y),
        "masked_moe, output and workspace given": lambda: wk.masked_moe(
            recv_x, w13, w2, counts, out=y, workspace=workspace
        ),
        "masked_moe, allocating": lambda: wk.masked_moe(recv_x, w13, w2, counts),
        "combine, output given": lambda: wk.combine(y, weights, places, out=x),
    }


def attention_calls() -> dict[str, Callable[[], object]]:
    q = torch.randn(1, 16, 2, 128, device="cuda").bfloat16()
    qkv, out = wk.quantize_qkv(q, q, q), torch.empty_like(q)
    space = q.new_empty(wk.attention_workspace_bytes(1, 16, 16, 2, 2, 128), dtype=torch.uint8)
    return {
        "quantize_qkv, outputs and workspace given": lambda: wk.quantize_qkv(
            q, q, q, out=qkv, workspace=space
        ),
        "attention_fp8, output and workspace given": lambda: wk.attention_fp8(
            *qkv, out=out, workspace=space
        ),
        "attention, output and workspace given": lambda: wk.attention(
            q, q, q, out=out, workspace=space
        ),
        "attention, allocating": lambda: wk.attention(q, q, q),
    }


def time_tuning() -> None:
    """The example with a parameter that changes nothing, for a space of 240 candidates."""
    x = torch.randn(1024, 2048, device="cuda").bfloat16()
    q, scales = wk.quantize(x, scale_layout="row_major")
    space = {"WARPS": [8, 2, 4, 16], "UNUSED": range(60)}
    with tempfile.TemporaryDirectory() as folder:
        wk.configure(cache_dir=folder, records=Path(folder, "tuning.json"))
        template = wk.Template.from_file(EXAMPLE.with_suffix(".cu"), space=space)
        start = time.perf_counter()
        result = template.tune(
            x, x[0], q, scales, 1e-6, grid=1024, block=lambda p: 32 * p["WARPS"], D=2048
        )
        show(
            f"Template.tune, {result.tried} candidates, cold cache",
            time.perf_counter() - start,
            "s",
        )


def time_compiles() -> None:
    widths = "D=" + ",".join(str(128 * i) for i in range(1, 65))
    for name, words in [
        ("rms_norm.cu", [str(EXAMPLE.with_suffix(".cu")), "WARPS=8,12,16,20,24,32"]),
        ("silu_mul_quant", ["silu_mul_quant", "SCALE_FORMAT=fp32,ue8m0"]),
    ]:
        with tempfile.TemporaryDirectory() as cache:
            command = [
                sys.executable,
                "-m",
                "warpkiln",
                "warm",
                *words,
                widths,
                "--cache-dir",
                cache,
            ]
            report = json.loads(subprocess.check_output([*command, "--json"]))
        show(f"warm {name}", report["compiled"] / report["seconds"], "compiles/s")


if __name__ == "__main__":
    time_calls(eager_calls())
    if torch.cuda.get_device_capability() == (9, 0):
        time_calls(layer_calls() | attention_calls())
    time_start_up()
    time_compiles()
    time_tuning()
