import pytest

ALL_CHOICES = [
    "SCALE_FORMAT=fp32,ue8m0",
    "SCALE_LAYOUT=row_major,col_major,packed",
    "GRID_MODE=padded,persistent",
    "BLOCK_SIZE_M=1,2,4",
]
# The most warps leave a thread the fewest registers.
MAX_WARPS = {"quantize": 32, "silu_mul_quant": 24}


@pytest.mark.parametrize("target", ["sm_89", "sm_90a", "sm_100a", "sm_120"])
@pytest.mark.parametrize("kernel", MAX_WARPS)
def test_every_variant_compiles_without_spills(cli, kernel, target):
    compiler = cli.json("doctor")["checks"][0]["detail"]
    version = tuple(map(int, compiler.split()[1].split(".")))
    if target in ("sm_100a", "sm_120") and version < (12, 8):
        pytest.skip(f"{target} needs NVRTC 12.8")

    results = []
    for axes in (
        ["D=2048", *ALL_CHOICES],
        ["D=1408", f"WARPS={MAX_WARPS[kernel]}", *ALL_CHOICES],
        ["D=128,384,768,3072,4224,7168,14336,131072"],
    ):
        results += cli.json("warm", kernel, "--arch", target, *axes)["kernels"]
    assert len(results) == 68
    assert [r["parameters"] for r in results if r["local_bytes"] or not r["registers"]] == []
