import json
import random
import subprocess
import time

import pytest
from test_records import write_record

HOPPER = ("--arch", "sm_90a")


def manifest_of(*kernels, templates=None):
    entries = [{"target": "sm_90a", "parameters": {}} | kernel for kernel in kernels]
    return json.dumps({"format": 1, "kernels": entries, "templates": templates or {}})


def test_a_model_is_warmed_with_its_records_and_says_what_it_covered(cli, model_config):
    config = model_config(hidden_size=4096, kv_lora_rank=512)
    write_record(cli.records)
    report = cli.json("warm", "--model", config, "--tp", "2", *HOPPER)
    names = {kernel["kernel"] for kernel in report["kernels"]}
    assert names == {"quantize", "moe_align", "grouped_gemm", "pair_gemv", "pair_sum"}
    assert (report["compiled"], report["failed"]) == (len(report["kernels"]), 0)
    assert (report["model"]["h"], report["model"]["d"]) == (4096, 128)
    assert cli.warm("BLOCK_SIZE_M=2", "WARPS=8") == (0, 1, 0)

    text = cli("warm", "--model", config.parent, "--tp", "2", *HOPPER).stdout
    assert " 0 compiled" in text
    assert "1 of them chosen by tuning records" in text
    assert "covered: fused_moe H=4096 D=128 E=8 TOP_K=2" in text
    assert "not covered: this model's attention: kv_lora_rank" in text
    assert "not covered: masked_moe" in text


@pytest.mark.parametrize(
    ("changes", "words", "cause"),
    [
        ({"expert_dtype": "fp4"}, [], 'expert_dtype is "fp4"'),
        ({"hidden_act": "gelu"}, [], 'hidden_act is "gelu"'),
        ({}, ["--tp", "4"], "the TP sizes that work are 1, 2"),
        ({}, ["--ep", "3"], "the EP sizes that work are 1, 2, 4, 8"),
        ({}, ["--tp", "0"], "--tp"),
        ({}, ["quantize"], "excludes"),
    ],
)
def test_a_model_that_cannot_run_compiles_nothing(cli, model_config, changes, words, cause):
    assert cause in cli("warm", "--model", model_config(**changes), *words, status=2).stderr
    assert not cli.cache.exists()


def test_a_model_names_the_gpu_that_it_needs(cli, model_config):
    refusal = cli("warm", "--model", model_config(), "--arch", "sm_89", status=1)
    assert "sm_90a" in refusal.stderr


def test_a_manifest_brings_its_target(cli, tmp_path):
    manifest = tmp_path / "run.json"
    ada = {"kernel": "quantize", "target": "sm_89"}
    manifest.write_text(manifest_of(ada))
    assert cli.json("warm", "--manifest", manifest)["target"] == "sm_89"
    manifest.write_text(manifest_of(ada, {"kernel": "silu_mul_quant"}))
    assert "warm each with --arch" in cli("warm", "--manifest", manifest, status=2).stderr
    (kernel,) = cli.json("warm", "--manifest", manifest, *HOPPER)["kernels"]
    assert kernel["kernel"] == "silu_mul_quant"


def test_no_name_in_a_manifest_is_a_path(cli, tmp_path):
    work = tmp_path / "a" / "b"
    work.mkdir(parents=True)
    source = '#include "warpkiln-header-0"\nextern "C" __global__ void idle() {}'
    template = {
        "kernel": "idle",
        "file": {"name": "../escaped.cu", "text": source},
        "headers": [{"name": str(tmp_path / "escaped.cuh"), "text": "// Nothing."}],
    }
    manifest = work / "run.json"
    entry = {"kernel": "idle", "template": "../id"}
    manifest.write_text(manifest_of(entry, templates={"../id": template}))
    before = set(tmp_path.rglob("*"))
    assert cli.json("warm", "--manifest", manifest, cwd=work)["compiled"] == 1
    (stored,) = cli.cache.iterdir()
    assert set(tmp_path.rglob("*")) - before == {cli.cache, stored}


def test_kills_at_random_moments_of_warm_leave_nothing_damaged(cli):
    def widths(first):
        return "D=" + ",".join(str(128 * (first + i)) for i in range(8))

    start = time.monotonic()
    cli.warm(widths(1), "--jobs", "2")
    whole = time.monotonic() - start
    moments = random.Random(1)
    for first in [9] * 4 + [17] * 4 + [25] * 4:
        words = [cli.program, "warm", "quantize", widths(first), "--jobs", "2", *HOPPER]
        with subprocess.Popen(words, env=cli.env, stdout=subprocess.DEVNULL) as process:
            time.sleep(moments.uniform(0, whole / 2))
            process.kill()
        assert cli.json("cache", "verify")["damaged"] == 0
    for first in [9, 17, 25]:
        compiled, cached, _ = cli.warm(widths(first))
        assert compiled + cached == 8
    cli("cache", "prune")
    assert [path.suffix for path in cli.cache.iterdir()] == [".kiln"] * 32
