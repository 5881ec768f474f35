import os
import pty
import subprocess

import pytest

COMMANDS = ["list", "source", "warm", "check", "bench", "tune", "cache", "cache prune", "doctor"]
MANY_WIDTHS = "D=" + ",".join(str(128 * i) for i in range(1, 1001))


@pytest.mark.parametrize("command", ["", *COMMANDS])
def test_help_shows_the_common_flags(cli, command):
    text = cli(*command.split(), "--help").stdout
    assert all(flag in text for flag in ["--arch", "--cache-dir", "--jobs", "--json"])


@pytest.mark.parametrize(
    ("words", "cause"),
    [
        ("", "a command is needed"),
        ("cache", "a command is needed"),
        ("bake", "bake"),
        ("warm", "needs a KERNEL, --model or --manifest"),
        ("warm gelu", 'unknown kernel "gelu"'),
        ("list gelu", 'unknown kernel "gelu"'),
        ("bench gelu", 'unknown operator "gelu"'),
        ("warm quantize WIDTH=128", 'parameter "WIDTH"'),
        ("warm quantize D=128,200", "D is 200, but must be a multiple of 128"),
        ("check D=200", "D is 200"),
        ("check silu_mul_quant E=2 T=2 ROWS=5", "ROWS must be at most E x T"),
        ("warm quantize SCALE_LAYOUT=packed SCALE_FORMAT=fp32", "packed needs SCALE_FORMAT=ue8m0"),
        ("warm quantize --arch sm_80", "use sm_89, sm_90a, sm_100a or sm_120"),
        ("warm masked_moe D=192", "masked_moe: D is 192, but must be a multiple of 128"),
        ("warm masked_moe ROWS=5", 'parameter "ROWS"'),
        ("warm grouped_gemm N=384 EPILOGUE=silu_mul_quant", "N to be a multiple of 256"),
        ("bench dispatch ROWS=9 T=8", "ROWS must be at most T"),
        ("tune masked_moe BLOCK_SIZE_M=100", "BLOCK_SIZE_M is 100"),
        ("tune quantize WARPS=4,64", "WARPS is 64"),
        ("tune quantize --budget -1", "--budget"),
        ("tune quantize --csv --json", "excludes"),
        ("warm quantize --jobs 0", "--jobs"),
        ("source quantize D=128,256", "one value for each parameter"),
        ("source quantize GRID_MODE=x;y", "not a number, a bool or an identifier"),
        pytest.param(
            f"warm quantize {MANY_WIDTHS} WARPS=1,2,3,4 BLOCK_SIZE_M=1,2,4",
            "12000 combinations, but at most 10000",
            id="absurd",
        ),
    ],
)
def test_bad_usage_names_the_cause_and_leaves_the_cache_alone(cli, words, cause):
    assert cause in cli(*words.split(), status=2).stderr
    assert not cli.cache.exists()


def test_an_error_is_json_too(cli):
    assert "D is 200" in cli.json("warm", "quantize", "D=200", status=2)["error"]


def test_list_gives_domains_and_defaults(cli):
    kernels = {kernel["name"]: kernel for kernel in cli.json("list")["kernels"]}
    assert set(kernels) == {
        "quantize",
        "silu_mul_quant",
        "grouped_gemm",
        "dispatch",
        "combine",
        "moe_align",
        "pair_gemv",
        "pair_sum",
        "quantize_qkv",
        "attention",
    }
    assert set(kernels["attention"]["operators"]) == {"attention_fp8", "attention"}
    assert set(kernels["pair_sum"]["operators"]) == {"fused_moe"}
    assert set(kernels["grouped_gemm"]["operators"]) == {
        "masked_gemm",
        "contiguous_gemm",
        "masked_moe",
        "sorted_gemm",
        "fused_moe",
    }
    assert "EXPECTED_M" in cli("list", "masked_moe").stdout
    width = kernels["silu_mul_quant"]["parameters"][0]
    assert (width["name"], width["default"]) == ("D", 2048)
    assert width["domain"] in cli("list", "silu_mul_quant").stdout


def test_source_stands_alone_and_needs_no_compiler(cli):
    cli.env["WARPKILN_NVRTC"] = "/nonexistent"
    source = cli("source", "silu_mul_quant", "D=3072").stdout
    assert "constexpr int D = 3072;" in source
    assert "#include" not in source


@pytest.mark.parametrize(("target", "has_pdl"), [("sm_89", False), ("sm_90a", True)])
def test_ptx_has_pdl_where_the_target_does_and_no_load_that_could_cross_it(cli, target, has_pdl):
    ptx = cli("source", "silu_mul_quant", "--ptx", "--arch", target).stdout
    assert f".target {target}" in ptx
    assert ("griddepcontrol.wait" in ptx) == has_pdl
    assert "ld.global.nc" not in ptx


def test_common_flags_may_come_first(cli, tmp_path):
    cli("--cache-dir", tmp_path / "other", "--arch", "sm_89", "warm", "quantize")
    assert "sm_89" in cli("cache", "--cache-dir", tmp_path / "other", "list").stdout


def test_progress_shows_only_on_a_terminal(cli):
    assert cli("warm", "quantize", "D=128,256").stderr == ""
    ours, theirs = pty.openpty()
    words = [cli.program, "warm", "quantize", "D=128,256"]
    subprocess.run(words, env=cli.env, stderr=theirs, check=True, timeout=60)
    os.close(theirs)
    shown = b""
    while b"2/2" not in shown:
        shown += os.read(ours, 4096)
    os.close(ours)
    assert b"warming quantize" in shown


@pytest.mark.parametrize("command", ["check", "bench", "tune"])
def test_launching_without_a_gpu_says_so(cli, command):
    cli.env["CUDA_VISIBLE_DEVICES"] = ""
    assert "launching needs a GPU" in cli(command, status=1).stderr


def test_doctor_needs_a_compiler_but_no_gpu(cli):
    cli.env["CUDA_VISIBLE_DEVICES"] = ""
    report = cli.json("doctor")
    assert (report["can_compile"], report["can_launch"]) == (True, False)
    cli.env["WARPKILN_NVRTC"] = "/nonexistent"
    assert "WARPKILN_NVRTC" in cli("doctor", status=1).stdout
