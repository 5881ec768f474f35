import random
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor

import pytest
from reference import activation, dequantize, randn

LAYOUTS = [("fp32", "row_major"), ("fp32", "col_major"), ("ue8m0", "packed")]


def assert_quantized(torch, pair, expected, rows=...):
    """Half a step of FP8 is 1/16 of a value, or for a tiny one 2^-10 of the group's scale."""
    actual, expected = dequantize(torch, *pair)[rows], expected[rows]
    slack = expected.abs() / 16 * 1.001 + expected.abs().amax(-1, keepdim=True) / 224 / 1024
    assert ((actual - expected).abs() <= slack).all()


def poisoned(torch, pair):
    for tensor in pair:
        torch.empty(0, dtype=torch.uint8, device="cuda").set_(tensor.untyped_storage()).fill_(255)
    return pair


@pytest.mark.parametrize(("scale_format", "scale_layout"), LAYOUTS)
def test_random_shapes_are_right_and_unused_rows_untouched(wk, torch, scale_format, scale_layout):
    options = {"scale_format": scale_format, "scale_layout": scale_layout}
    draw = random.Random(1)
    for _ in range(6):
        experts, rows, d = draw.randint(1, 70), draw.randint(1, 19), draw.choice([128, 1408])
        gateup = randn(torch, experts, rows, 2 * d)
        counts = torch.randint(0, rows + 1, (experts,), dtype=torch.int32, device="cuda")
        out = poisoned(torch, wk.silu_mul_quant(gateup, counts, **options))
        result = wk.silu_mul_quant(gateup, counts, limit=10, out=out, **options)
        assert all(a is b for a, b in zip(result, out, strict=True))
        is_real = torch.arange(rows, device="cuda") < counts[:, None]
        assert_quantized(torch, out, activation(torch, gateup, 10), is_real)
        assert (out[0].view(torch.uint8)[~is_real] == 255).all()

        column_slice = gateup[0, :, d:]
        assert_quantized(torch, wk.quantize(column_slice, **options), column_slice.float())


def test_outputs_are_laid_out_as_in_cpp(wk, torch):
    x, counts = randn(torch, 3, 5, 640), torch.zeros(3, dtype=torch.int32, device="cuda")
    expected = [((3, 5, 5), (25, 5, 1)), ((3, 5, 5), (40, 1, 8)), ((3, 5, 2), (16, 1, 8))]
    for (scale_format, layout), (shape, strides) in zip(LAYOUTS, expected, strict=True):
        _, scales = wk.quantize(x, counts, scale_format=scale_format, scale_layout=layout)
        assert (scales.shape, scales.stride()) == (shape, strides)
    assert wk.quantize(x[0, :0])[0].shape == (0, 640)


def test_bad_tensors_are_refused_by_name(wk, torch):
    x = randn(torch, 256, 256)
    q, scales = wk.quantize(x)
    counts = torch.zeros(1, dtype=torch.int64, device="cuda")
    for arguments, message in [
        ({"x": x.t()}, "x has strides"),
        ({"x": x.flatten()[1:257].view(1, 256)}, "x is misaligned"),
        ({"x": x.cpu()}, "x is in host memory"),
        ({"x": x.half()}, "x is fp16, but must be bf16"),
        ({"x": x.bool()}, "x is bool"),
        ({"x": x[0]}, r"x has shape \[256\]"),
        ({"x": x[:, :192]}, "x has shape .* D is 192"),
        ({"x": x.view(1, 1, 1, 256, 256)}, "x has too many dimensions"),
        ({"x": x[None], "masked_m": counts}, "masked_m is int64"),
        ({"x": x[None], "masked_m": [3]}, "masked_m is a sequence"),
        ({"x": x, "out": (q[:1], scales)}, "q has shape"),
        ({"x": x, "out": (q, scales.contiguous())}, "scales has strides"),
        ({"x": x, "max_rows": 1.5}, "max_rows is a float"),
        ({"x": x, "max_sms": 0}, "max_sms is 0"),
    ]:
        with pytest.raises(wk.InvalidArgument, match=message):
            wk.quantize(**arguments)
    with pytest.raises(wk.InvalidArgument, match="limit is -1"):
        wk.silu_mul_quant(x, limit=-1)


def test_calls_run_on_each_threads_current_stream(wk, torch):
    source = randn(torch, 64, 256)
    wk.quantize(source)
    torch.cuda.synchronize()

    def late_input(_):
        with torch.cuda.stream(torch.cuda.Stream()):
            x = torch.zeros_like(source)
            torch.cuda._sleep(50_000_000)
            assert_quantized(torch, wk.quantize(x.copy_(source)), source.float())

    with ThreadPoolExecutor(4) as pool:
        list(pool.map(late_input, range(4)))


def test_the_first_call_may_be_captured_in_a_graph(wk, torch, tmp_path):
    wk.configure(cache_dir=tmp_path, records=tmp_path / "none.json")
    gateup, counts = randn(torch, 2, 8, 512), torch.zeros(2, dtype=torch.int32, device="cuda")
    graph = torch.cuda.CUDAGraph()
    with torch.cuda.graph(graph):
        out = wk.silu_mul_quant(gateup, counts)
    counts.fill_(8)
    poisoned(torch, out)
    graph.replay()
    assert_quantized(torch, out, activation(torch, gateup))


@pytest.mark.parametrize("mode", ["default", "reduce-overhead"])
def test_torch_compile_takes_the_whole_graph_for_any_row_count(wk, torch, mode):
    def layer(gateup):
        first = wk.silu_mul_quant(gateup * 2, limit=10.0)
        return first, wk.quantize(gateup, scale_format="ue8m0", scale_layout="packed")

    compiled = torch.compile(layer, fullgraph=True, mode=mode)
    for rows in [5, 7, 7, 7, 64]:
        gateup = randn(torch, rows, 1280)
        for actual, eager in zip(compiled(gateup), layer(gateup), strict=True):
            assert actual[1].stride() == eager[1].stride()
            assert torch.equal(dequantize(torch, *actual), dequantize(torch, *eager))


def test_torch_compile_writes_to_out(wk, torch):
    x, counts = randn(torch, 2, 5, 256), torch.tensor([5, 0], dtype=torch.int32, device="cuda")
    out = poisoned(torch, wk.quantize(x, counts))
    torch.compile(lambda: wk.quantize(x, counts, max_rows=10, out=out), fullgraph=True)()
    assert_quantized(torch, out, x.float(), 0)
    assert out[1][1].isnan().all()


def test_other_libraries_tensors_are_taken(wk, torch):
    jax = pytest.importorskip("jax")
    x = randn(torch, 4, 256)
    torch.cuda.synchronize()
    assert_quantized(torch, wk.quantize(jax.dlpack.from_dlpack(x)), x.float())


def test_cache_trouble_is_a_warning(wk, torch, tmp_path):
    wk.configure(cache_dir="/dev/null/cache", records=tmp_path / "none.json")
    x = randn(torch, 1, 128)
    with pytest.warns(RuntimeWarning, match="compiled in memory"):
        assert_quantized(torch, wk.quantize(x), x.float())


def test_a_process_may_fork_after_it_made_a_template(wk, torch):
    code = """
import os, torch
from warpkiln import Template, quantize
Template.from_source("k", "")
if os.fork() == 0:
    q, _ = quantize(torch.ones(1, 128, device="cuda").bfloat16())
    print(q.float().max().item(), flush=True)
    os._exit(0)
os.wait()
"""
    assert subprocess.check_output([sys.executable, "-c", code], text=True) == "448.0\n"


def test_the_timer_tells_a_long_kernel_from_a_short_one(wk, torch):
    cycles = [10_000, 100_000]
    short, long = wk.Timer().microseconds(
        1 << 30, *(lambda _, n=n: torch.cuda._sleep(n) for n in cycles)
    )
    assert 0 < short < long
