import re
import subprocess
from pathlib import Path


def cmake(*words):
    subprocess.run(["cmake", *words], check=True, timeout=600)


def test_an_outside_project_links_the_moved_installation(cli, build_dir, has_gpu, tmp_path):
    cmake("--install", build_dir, "--prefix", tmp_path / "installed")
    prefix = (tmp_path / "installed").rename(tmp_path / "moved")
    for header in (prefix / "include").rglob("*.hpp"):
        assert not re.search(r"#include <\w+[./]", header.read_text()), header

    cmake("-S", Path(__file__).parent, "-B", tmp_path / "b", f"-DCMAKE_PREFIX_PATH={prefix}")
    cmake("--build", tmp_path / "b")
    cli.program = tmp_path / "b" / "example"
    result = cli(status=0 if has_gpu else 1)
    # silu(10) x 10 = 99.995, which is 399.98 x 0.25, and the nearest code is 384.
    expected = "first code 0x7c, scale 0.25" if has_gpu else "launching needs a GPU"
    assert expected in result.stdout + result.stderr

    cli.program = prefix / "bin" / "warpkiln"
    warmed = cli.json("warm", "silu_mul_quant", "SCALE_FORMAT=ue8m0", "--arch", "sm_90a")
    assert warmed["cached"] == 1
