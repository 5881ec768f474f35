import json
import os
import subprocess
from pathlib import Path

import pytest

BUILD = Path(os.environ.get("WARPKILN_BUILD_DIR", Path(__file__).parents[1] / "build"))


class Cli:
    """Runs warpkiln with a cache of its own."""

    def __init__(self, folder):
        self.program = BUILD / "bin" / "warpkiln"
        self.cache = folder / "cache"
        self.records = folder / "tuning.json"
        self.env = {
            **os.environ,
            "WARPKILN_CACHE_DIR": str(self.cache),
            "WARPKILN_RECORDS": str(self.records),
        }

    def __call__(self, *words, status=0, **options):
        result = subprocess.run(
            [self.program, *words],
            env=self.env,
            capture_output=True,
            text=True,
            timeout=600,
            check=False,
            **options,
        )
        assert result.returncode == status, result.stdout + result.stderr
        return result

    def json(self, *words, **options):
        return json.loads(self(*words, "--json", **options).stdout)

    def shell(self, command):
        """Runs a command line that has `warpkiln` in it, from another folder."""
        path = f"{self.program.parent}{os.pathsep}{os.environ['PATH']}"
        env = self.env | {"PATH": path}
        subprocess.run(command, shell=True, env=env, cwd="/", timeout=600, check=True)

    def nvrtc(self):
        detail = self.json("doctor")["checks"][0]["detail"]
        return Path(detail[detail.index("(") + 1 : detail.index(")")])

    def warm(self, *words, **options):
        """(compiled, cached, failed) for quantize."""
        report = self.json("warm", "quantize", "--arch", "sm_90a", *words, **options)
        return report["compiled"], report["cached"], report["failed"]


@pytest.fixture(scope="session")
def build_dir():
    return BUILD


@pytest.fixture
def cli(tmp_path):
    return Cli(tmp_path)


@pytest.fixture(scope="session")
def has_gpu(tmp_path_factory):
    return Cli(tmp_path_factory.mktemp("doctor")).json("doctor")["can_launch"]


@pytest.fixture
def needs_gpu(has_gpu):
    if not has_gpu:
        pytest.skip("needs a GPU")


@pytest.fixture(scope="session")
def is_hopper(tmp_path_factory):
    return Cli(tmp_path_factory.mktemp("target")).json("source", "quantize")["target"] == "sm_90a"


@pytest.fixture
def needs_hopper(needs_gpu, is_hopper):
    if not is_hopper:
        pytest.skip("needs a Hopper GPU")


@pytest.fixture
def model_config(tmp_path):
    """Writes the config.json of a small model."""

    def write(**changes):
        config = {
            "model_type": "small_moe",
            "hidden_size": 256,
            "moe_intermediate_size": 256,
            "num_experts": 8,
            "num_experts_per_tok": 2,
            "hidden_act": "silu",
            "head_dim": 128,
            "quantization_config": {"quant_method": "fp8", "weight_block_size": [128, 128]},
        }
        path = tmp_path / "config.json"
        path.write_text(json.dumps(config | changes))
        return path

    return write
