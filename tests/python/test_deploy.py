"""Servers as real processes. Without a GPU they get a driver that runs nothing."""

import ctypes
import json
import resource
import signal
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor

import pytest

IDLE = '#include "limits.cuh"\nextern "C" __global__ void idle() { static_assert(VALUE > LEAST); }'
NO_NVRTC = {"WARPKILN_NVRTC": "/nonexistent/libnvrtc.so"}
STRICT = {"WARPKILN_STRICT": "1", **NO_NVRTC}

PROGRAM = """
import json, sys
sys.modules["torch"] = None  # It is slow to import.
import warpkiln as wk

def launch(value):
    idle = wk.Template.from_file("it's mine/idle.cu", include_dirs=["headers"])
    idle(grid=1, block=1, VALUE=value)

report = {}
try:
    exec(sys.argv[1])
except wk.Error as error:
    report[type(error).__name__] = str(error)
print(json.dumps(report | wk.counters()._asdict()))
"""


@pytest.fixture
def serve(package, cli, build_dir, has_gpu, tmp_path):
    """Runs a line in a new process, and gives its counters, error and warnings."""
    for name, text in [("it's mine/idle.cu", IDLE), ("headers/limits.cuh", "enum { LEAST };")]:
        (tmp_path / name).parent.mkdir()
        (tmp_path / name).write_text(text)
    fake_driver = {"LD_LIBRARY_PATH": str(build_dir / "tests" / "fake-driver")}
    driver = {"CUDA_CACHE_DISABLE": "1"} if has_gpu else fake_driver  # It keeps files of its own.

    def run(line, variables=None, **options):
        env = cli.env | driver | (variables or {})
        result = subprocess.run(
            [sys.executable, "-B", "-c", PROGRAM, line],
            env={name: str(value) for name, value in env.items() if value is not None},
            cwd=tmp_path,
            capture_output=True,
            text=True,
            timeout=300,
            check=False,
            **options,
        )
        assert result.returncode == 0, result.stderr
        return json.loads(result.stdout) | {"warnings": result.stderr}

    return run


def counts(report):
    return report["memory_hits"], report["disk_hits"], report["misses"]


def snapshot(folder):
    return {path: path.stat().st_mtime_ns for path in [folder, *folder.rglob("*")]}


def test_of_16_servers_one_compiles_and_all_record(serve, tmp_path):
    variables = {"WARPKILN_CACHE_DIR": "not/yet/there", "WARPKILN_RECORD_MANIFEST": "new/run.json"}
    with ThreadPoolExecutor(16) as pool:
        reports = list(pool.map(lambda _: serve("launch(1)", variables), range(16)))
    assert sorted(map(counts, reports)) == [(0, 0, 1)] + [(0, 1, 0)] * 15
    assert all((report["compile_seconds"] > 0) == bool(report["misses"]) for report in reports)
    assert not any(report["warnings"] for report in reports)
    assert len(json.loads((tmp_path / "new/run.json").read_text())["kernels"]) == 1


def test_a_cache_that_cannot_be_written_serves_hits_and_stays_as_it_is(serve, cli):
    def obey_permissions():
        drop_capability, dac_override = 24, 1  # Root has it.
        ctypes.CDLL(None).prctl(drop_capability, dac_override)

    serve("launch(1)")
    cli.cache.chmod(0o555)
    before = snapshot(cli.cache)
    hit = serve("launch(1)", {"HOME": None, **NO_NVRTC}, preexec_fn=obey_permissions)
    assert (counts(hit), hit["warnings"]) == ((0, 1, 0), "")
    miss = serve("launch(2); launch(3); launch(2)", {"HOME": None}, preexec_fn=obey_permissions)
    assert counts(miss) == (1, 0, 2)
    assert miss["warnings"].count("compiled in memory") == 1
    assert snapshot(cli.cache) == before


def test_without_a_home_a_server_compiles_in_memory(serve, tmp_path):
    before = snapshot(tmp_path)
    nowhere = dict.fromkeys(["HOME", "XDG_CACHE_HOME", "WARPKILN_CACHE_DIR"])
    report = serve("launch(1); launch(1)", nowhere)
    assert counts(report) == (1, 0, 1)
    assert "set WARPKILN_CACHE_DIR" in report["warnings"]
    assert snapshot(tmp_path) == before


def test_a_full_disk_fails_no_launch(serve, cli, tmp_path):
    def limit_file_size():
        signal.signal(signal.SIGXFSZ, signal.SIG_IGN)
        resource.setrlimit(resource.RLIMIT_FSIZE, (100, 100))

    line = "wk.configure(record_manifest='run.json'); launch(1); launch(1)"
    report = serve(line, preexec_fn=limit_file_size)
    assert counts(report) == (1, 0, 1)
    assert "cannot record kernels" in report["warnings"]
    assert not list(cli.cache.iterdir())
    assert not list(tmp_path.glob("run.json*"))


def test_read_only_folders_come_first_and_a_miss_goes_to_the_writable_one(serve, cli, tmp_path):
    for value in (1, 2):
        serve(f"launch({value})", {"WARPKILN_CACHE_DIR": f"shipped{value}"})
    before = snapshot(tmp_path / "shipped1")
    line = "launch(1); launch(2); launch(3)"
    assert counts(serve(line, {"WARPKILN_READ_ONLY_CACHE_DIRS": "shipped1:shipped2"})) == (0, 2, 1)
    assert len(list(cli.cache.iterdir())) == 1
    assert snapshot(tmp_path / "shipped1") == before
    settings = "wk.configure(read_only_cache_dirs=['shipped1', 'shipped2'], strict=True)"
    assert counts(serve(f"{settings}; {line}", NO_NVRTC)) == (0, 3, 0)


@pytest.mark.parametrize(
    "line", ["launch(7)", "wk.load_manifest('run.json')", "wk.load_model('.')"]
)
def test_the_command_of_a_strict_miss_mends_it(serve, cli, model_config, request, line):
    if "load_model" in line and request.getfixturevalue("has_gpu"):
        request.getfixturevalue("needs_hopper")
    model_config(kv_lora_rank=512)
    serve("launch(1); launch(2)", {"WARPKILN_RECORD_MANIFEST": "run.json"})
    strict = {"WARPKILN_CACHE_DIR": "the image's cache", **STRICT}
    miss = serve(line, strict)
    assert miss["misses"] > 0
    assert miss["compile_seconds"] == 0
    cli.shell(miss["CacheMiss"].split("run:")[1])
    mended = serve(line, strict)
    assert mended["disk_hits"] > 0
    assert (mended["misses"], mended["warnings"]) == (0, "")


def test_a_manifest_replays_a_template_that_has_no_file(serve, cli, tmp_path):
    source = 'extern "C" __global__ void bare() {}'
    line = f"wk.Template.from_source('bare', {source!r})(grid=1, block=1); launch(1)"
    assert "WARPKILN_RECORD_MANIFEST" in serve(line, STRICT)["CacheMiss"]
    serve(line, {"WARPKILN_RECORD_MANIFEST": "run.json", "WARPKILN_CACHE_DIR": "staging"})

    headers = (tmp_path / "headers").rename(tmp_path / "hidden")
    assert cli.json("warm", "--manifest", tmp_path / "run.json")["compiled"] == 2
    headers.rename(tmp_path / "headers")
    report = serve(f"assert wk.load_manifest('run.json') == 2; {line}", STRICT)
    assert counts(report) == (2, 2, 0)


def test_a_mistyped_strict_setting_is_not_taken_for_off(serve):
    line = "import os; os.environ['WARPKILN_STRICT'] = 'yes'\n"
    line += "try: launch(1)\nfinally: wk.configure(strict=False)"
    assert 'WARPKILN_STRICT is "yes"' in serve(line)["InvalidArgument"]


@pytest.mark.parametrize("text", [b'{"a": "\xff\xfe"}', b"\xff\xfe{\0}\0", b"", b"[" * 1000])
def test_a_bad_file_is_named(serve, tmp_path, text):
    (tmp_path / "bad.json").write_bytes(text)
    for load in ("load_model", "load_manifest"):
        assert "bad.json: it is " in serve(f"wk.{load}('bad.json')")["InvalidArgument"]
