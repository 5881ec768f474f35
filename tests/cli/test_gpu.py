from collections import Counter

import pytest

pytestmark = pytest.mark.usefixtures("needs_gpu")


def test_check_covers_every_format_layout_and_mode(cli):
    report = cli.json("check", "ROWS=20", "E=4", "T=20")
    cases = Counter(result["operator"] for result in report["results"])
    expected = {"quantize": 10, "silu_mul_quant": 10, "dispatch": 5, "combine": 1}
    if report["target"] == "sm_90a":
        expected |= {"masked_gemm": 6, "contiguous_gemm": 6, "masked_moe": 12}
    assert cases == expected


def test_without_an_operator_only_those_that_take_the_axes_run(cli):
    report = cli.json("check", "K=6", "ROWS=20", "E=4", "T=16", "GRID_MODE=padded")
    assert {result["operator"] for result in report["results"]} == {"quantize", "silu_mul_quant"}


@pytest.mark.usefixtures("needs_hopper")
def test_the_layer_counts_its_flops(cli):
    shape = ["masked_moe", "H=512", "D=256", "SCALE_LAYOUT=col_major"]
    (result,) = cli.json("bench", *shape, "ROWS=100", "E=4", "T=64")["results"]
    assert result["flops"] == 100 * 6 * 512 * 256
    assert cli.json("warm", *shape)["cached"] == 2, "warm names the kernels that it ran"


@pytest.mark.usefixtures("needs_hopper")
def test_the_routed_operators_are_checked_timed_and_tuned(cli):
    shapes = {"moe_align": [], "sorted_gemm": ["N=256", "K=256"], "fused_moe": ["H=256", "D=128"]}
    for operator, shape in shapes.items():
        case = [operator, *shape, "E=16", "TOP_K=2", "RANKS=2", "ROWS=300"]
        assert cli.json("check", *case)["failed"] == 0
        assert cli.json("bench", *case)["results"][0]["microseconds"] > 0
        assert cli.json("tune", *case)["unfinished"] == 0
    assert cli.json("warm", "fused_moe", "H=256", "D=128", "E=16", "TOP_K=2")["compiled"] == 0


@pytest.mark.usefixtures("needs_hopper")
def test_attention_is_checked_timed_and_tuned(cli):
    for operator in ("quantize_qkv", "attention_fp8", "attention"):
        case = [operator, "HEAD_DIM=64", "QUERIES=300", "BATCH=24"]
        assert {result["operator"] for result in cli.json("check", *case)["results"]} == {operator}
        assert cli.json("bench", *case)["results"][0]["microseconds"] > 0
        assert cli.json("tune", *case)["unfinished"] == 0


def test_bench_reports_time_bandwidth_and_floor(cli):
    (result,) = cli.json("bench", "silu_mul_quant", "ROWS=384", "T=64")["results"]
    assert result["bytes"] == 384 * (2048 * 5 + 16 * 4)
    assert result["share_of_floor"] == pytest.approx(
        result["floor_microseconds"] / result["microseconds"]
    )
    assert "TB/s" in cli("bench", "quantize", "ROWS=0,1").stdout


def test_a_warm_cache_launches_without_a_compiler(cli):
    case = ["quantize", "SCALE_FORMAT=fp32", "SCALE_LAYOUT=row_major", "GRID_MODE=padded"]
    cli("check", *case)
    cli.env["WARPKILN_NVRTC"] = "/nonexistent"
    assert cli.json("check", *case, "ROWS=1,777,16384")["passed"] == 3
    assert "needs NVRTC" in cli("check", *case, "D=128", status=1).stderr
