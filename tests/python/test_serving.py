"""A warmed model on the GPU, with no compiler."""

import json
import subprocess
import sys
from pathlib import Path

import pytest
from reference import randn, random_weights

pytestmark = pytest.mark.usefixtures("needs_hopper")

SERVER = Path(__file__).with_name("strict_server.py")
EXAMPLE = Path(__file__).parents[2] / "docs/examples/expert_parallel.py"


def run_python(cli, *words):
    result = subprocess.run(
        [sys.executable, *words],
        env=cli.env,
        capture_output=True,
        text=True,
        timeout=600,
        check=False,
    )
    assert result.returncode == 0, result.stdout + result.stderr
    return result.stdout


def test_a_shipped_cache_serves_every_token_count(package, torch, cli, model_config, tmp_path):
    config = model_config(hidden_size=2048, moe_intermediate_size=768, num_experts=32)
    with_gpus = dict(cli.env)
    cli.env["CUDA_VISIBLE_DEVICES"] = ""
    warmed = cli.json("warm", "--model", config, "--tp", "2", "--ep", "2")
    shipped = cli.cache.rename(tmp_path / "shipped")

    cli.env = with_gpus | {
        "WARPKILN_READ_ONLY_CACHE_DIRS": str(shipped),
        "WARPKILN_STRICT": "1",
        "WARPKILN_NVRTC": "/nonexistent/libnvrtc.so",
    }
    report = json.loads(run_python(cli, SERVER, config, "2", "2"))
    assert report["disk_hits"] == report["loaded_at_start"] == warmed["compiled"]
    assert (report["misses"], report["compile_seconds"]) == (0, 0)
    assert report["worst_layer_error"] < 0.025
    assert report["worst_attention_error"] < 0.08
    assert not cli.cache.exists()


def test_the_command_of_an_operators_miss_mends_it(package, torch, cli):
    package.configure(cache_dir=cli.cache, records=cli.records, strict=True)
    weights = random_weights(torch, 4, 256, 256), random_weights(torch, 4, 256, 128)
    arguments = (randn(torch, 9, 256), *weights, *torch.rand(9, 4, device="cuda").topk(2))
    with pytest.raises(package.CacheMiss) as miss:
        package.fused_moe(*arguments)
    cli.shell(str(miss.value).split("run:")[1])
    assert package.fused_moe(*arguments).isfinite().all()
    assert package.counters().compile_seconds == 0


def test_two_ranks_give_one_gpus_result(package, torch, cli):
    cli.env["GLOO_SOCKET_IFNAME"] = "lo"
    launcher = ["-m", "torch.distributed.run", "--standalone", "--local-addr", "127.0.0.1"]
    output = run_python(cli, *launcher, "--nproc-per-node", "2", EXAMPLE, "--backend", "gloo")
    errors = [float(line.split()[5]) for line in output.splitlines() if line.startswith("rank")]
    assert len(errors) == 2
    assert all(error < 0.01 for error in errors)
