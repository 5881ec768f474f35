import pytest

ALL_CHOICES = [
    "SCALE_FORMAT=fp32,ue8m0",
    "SCALE_LAYOUT=row_major,col_major,packed",
    "GRID_MODE=padded,persistent",
    "BLOCK_SIZE_M=1,2,4",
]
# The most warps leave a thread the fewest registers.
MAX_WARPS = {"quantize": 32, "silu_mul_quant": 24}


@pytest.fixture(params=["sm_89", "sm_90a", "sm_100a", "sm_120"])
def target(request, cli):
    target = request.param
    compiler = cli.json("doctor")["checks"][0]["detail"]
    version = tuple(map(int, compiler.split()[1].split(".")))
    if target in ("sm_100a", "sm_120") and version < (12, 8):
        pytest.skip(f"{target} needs NVRTC 12.8")
    return target


def compile_without_spills(cli, kernel, target, *sweeps):
    """Returns how many kernels that was."""
    results = [
        r for axes in sweeps for r in cli.json("warm", kernel, "--arch", target, *axes)["kernels"]
    ]
    assert [r["parameters"] for r in results if r["local_bytes"] or not r["registers"]] == []
    return len(results)


@pytest.mark.parametrize("kernel", MAX_WARPS)
def test_every_quantising_variant(cli, kernel, target):
    sweeps = (
        ["D=2048", *ALL_CHOICES],
        ["D=1408", f"WARPS={MAX_WARPS[kernel]}", *ALL_CHOICES],
        ["D=128,384,768,3072,4224,7168,14336,131072"],
    )
    assert compile_without_spills(cli, kernel, target, *sweeps) == 68


def test_the_exchange_variants(cli, target):
    sweeps = (["TOP_K=1,8,24", "H=128,7168"], ["ID_TYPE=int32", *ALL_CHOICES[:2]])
    assert compile_without_spills(cli, "dispatch", target, *sweeps) == 11
    assert compile_without_spills(cli, "combine", target, ["TOP_K=1,6,22", "WARPS=16"]) == 3


def test_the_gemm_variants(cli):
    epilogues = "EPILOGUE=bf16,silu_mul_quant"
    sweeps = (
        [epilogues, "ROW_LAYOUT=masked,contiguous", *ALL_CHOICES[:3]],
        [epilogues, "BLOCK_SIZE_M=64,128,192"],
        [epilogues, "N=64,256,2816,28672", "K=128,7168"],
    )
    assert compile_without_spills(cli, "grouped_gemm", "sm_90a", *sweeps) == 56


def test_the_sort_variants(cli, target):
    sweeps = (["E=1,4096", "BLOCK_SIZE_M=5,256"], ["OUTPUT=tables,layer", "WARPS=16", "TOP_K=6"])
    assert compile_without_spills(cli, "moe_align", target, *sweeps) == 6


def test_the_routed_variants(cli):
    sweeps = ([ALL_CHOICES[1], "K=256,4096"], ["BLOCK_SIZE_M=64,128,192"], ["GRID_MODE=padded"])
    assert compile_without_spills(cli, "sorted_gemm", "sm_90a", *sweeps) == 10
    sweeps = (
        ["H=2048", "D=768"],
        ["H=7168", "D=256", "E=256", "INPUT=fp8", "SCALE_LAYOUT=packed", "SCALE_FORMAT=ue8m0"],
        ["H=4096", "D=14336", "E=8", "TOP_K=2", "INPUT=fp8"],
        ["H=1152", "D=128", "TOP_K=24", "ID_TYPE=int32"],
    )
    assert compile_without_spills(cli, "fused_moe", "sm_90a", *sweeps) == 30
    sweeps = (["STAGE=up,down", "H=128,2048,4096,6144", "D=128,512,1408", "TOP_K=1,8"],)
    assert compile_without_spills(cli, "pair_gemv", "sm_90a", *sweeps) == 48


def test_the_attention_variants(cli):
    sweeps = (["HEAD_DIM=64,128,256", "V_LAYOUT=plain,permuted", "BLOCK_SIZE_M=128,192"],)
    assert compile_without_spills(cli, "attention", "sm_90a", *sweeps) == 10
    assert compile_without_spills(cli, "quantize_qkv", "sm_90a", ["HEAD_DIM=64,256"]) == 2


def test_the_quantiser_of_attention(cli, target):
    assert compile_without_spills(cli, "quantize_qkv", target, ["CTAS_PER_SM=2,3"]) == 2


@pytest.mark.parametrize("other", ["sm_89", "sm_100a", "sm_120"])
def test_the_gemm_names_the_gpu_that_it_needs(cli, other):
    message = cli("warm", "masked_moe", "--arch", other, status=1).stderr
    assert f"needs a Hopper GPU such as the H100 (sm_90a), but the target is {other}" in message
