import os
import resource
import shutil
import signal
import stat
import time
from concurrent.futures import ThreadPoolExecutor

import pytest

KEY = "0123456789abcdef" * 2


def use_default_folder(cli, **variables):
    for name in ["WARPKILN_CACHE_DIR", "XDG_CACHE_HOME", "HOME"]:
        cli.env.pop(name, None)
    cli.env.update({name: str(value) for name, value in variables.items()})


def test_the_second_warm_hits(cli):
    assert cli.warm("D=128,256") == (2, 0, 0)
    assert cli.warm("D=128,256,384") == (1, 2, 0)
    assert cli.json("cache", "list")["sound"] == 3


def test_concurrent_warms_compile_each_kernel_once(cli):
    with ThreadPoolExecutor(16) as pool:
        counts = list(pool.map(lambda _: cli.warm("D=128,256"), range(16)))
    assert [sum(column) for column in zip(*counts, strict=True)] == [2, 30, 0]
    assert len(list(cli.cache.iterdir())) == 2


def test_a_moved_cache_and_program_need_no_compiler(cli, tmp_path):
    cli.warm()
    moved = cli.cache.rename(tmp_path / "moved cache")
    cli.program = shutil.copy(cli.program, tmp_path)
    cli.env["WARPKILN_NVRTC"] = "/nonexistent/libnvrtc.so"
    assert cli.warm("--cache-dir", moved) == (0, 1, 0)
    error = cli("warm", "quantize", "D=128", "--cache-dir", moved, status=1).stderr
    assert "needs NVRTC" in error
    assert "/nonexistent/libnvrtc.so" in error
    assert len(list(moved.iterdir())) == 1


def test_a_failed_write_fails_warm_and_publishes_nothing(cli):
    def limit_file_size():
        signal.signal(signal.SIGXFSZ, signal.SIG_IGN)
        resource.setrlimit(resource.RLIMIT_FSIZE, (1000, 1000))

    assert cli.warm(status=1, preexec_fn=limit_file_size) == (0, 0, 1)
    assert not list(cli.cache.iterdir())


@pytest.mark.parametrize(
    ("variable", "folder"), [("HOME", ".cache/warpkiln"), ("XDG_CACHE_HOME", "warpkiln")]
)
def test_the_default_folder_is_private(cli, tmp_path, variable, folder):
    use_default_folder(cli, **{variable: tmp_path})
    assert cli.warm(umask=0) == (1, 0, 0)
    (entry,) = (tmp_path / folder).iterdir()
    assert stat.S_IMODE(entry.parent.stat().st_mode) == 0o700
    assert stat.S_IMODE(entry.stat().st_mode) == 0o644


def test_a_default_folder_that_others_can_write_is_not_trusted(cli, tmp_path):
    use_default_folder(cli, XDG_CACHE_HOME=tmp_path)
    cli.warm()
    (tmp_path / "warpkiln").chmod(0o777)
    assert "other users can write" in cli("warm", "quantize", "--arch", "sm_90a", status=1).stderr


def test_without_a_home_warm_says_what_to_set(cli):
    use_default_folder(cli, XDG_CACHE_HOME="relative")
    assert "set WARPKILN_CACHE_DIR" in cli("warm", "quantize", status=1).stderr


def test_verify_names_damage_and_warm_mends_it(cli):
    cli.warm("D=128,256")
    entry = min(cli.cache.iterdir())
    entry.write_bytes(entry.read_bytes()[:-1])
    assert entry.name in cli("cache", "verify", status=1).stdout
    assert cli.warm("D=128,256") == (1, 1, 0)
    assert cli.json("cache", "verify")["damaged"] == 0


def test_prune_takes_damage_and_leftovers_and_what_it_is_asked_for(cli):
    cli.warm("D=128,256,384")
    damaged, old, new = sorted(cli.cache.iterdir())
    damaged.write_bytes(b"")
    os.utime(old, (0, time.time() - 10 * 86400))
    (cli.cache / f"{KEY}.lock").touch()
    (cli.cache / f"{KEY}.{KEY[:16]}.tmp").write_bytes(b"warp")
    assert cli.json("cache", "prune")["deleted"] == 3
    assert sorted(cli.cache.iterdir()) == [old, new]
    cli("cache", "prune", "--older-than", "7")
    assert list(cli.cache.iterdir()) == [new]
    cli("cache", "prune", "--all")
    assert not list(cli.cache.iterdir())


def test_a_size_limit_takes_the_oldest_entries(cli):
    cli.warm("D=128,256,384")
    entries = sorted(cli.cache.iterdir())
    for age, entry in enumerate(entries):
        os.utime(entry, (0, time.time() - age * 3600))
    room = sum(entry.stat().st_size for entry in entries[:2])
    assert cli.json("cache", "prune", "--max-size", "1MiB")["deleted"] == 0
    cli("cache", "prune", "--max-size", str(room))
    assert sorted(cli.cache.iterdir()) == entries[:2]
    cli("cache", "prune", "--max-size", str(room - 1))
    assert sorted(cli.cache.iterdir()) == entries[:1]
    for size in ["-1", "much", "1.5.GB", ""]:
        cli("cache", "prune", "--max-size", size, status=2)
    assert entries[0].exists()


def test_prune_never_deletes_what_is_not_provably_ours(cli, tmp_path):
    cli.warm()
    (entry,) = cli.cache.iterdir()
    backup = shutil.copy(entry, tmp_path / "backup")
    shutil.copy(entry, cli.cache / "copy.kiln")
    (cli.cache / "notes.tmp").touch()
    (cli.cache / f"{KEY}.cuda13.kiln").write_text("someone else's")
    (cli.cache / f"{KEY}.lock").write_text("someone else's")
    (cli.cache / f"{KEY}.cuda12.kiln").symlink_to(backup)
    (cli.cache / f"{KEY}.cuda14.kiln").mkdir()
    others = set(cli.cache.iterdir()) - {entry}
    assert cli.json("cache", "prune", "--all")["deleted"] == 1
    assert set(cli.cache.iterdir()) == others


@pytest.mark.parametrize("command", ["list", "verify", "prune"])
def test_a_missing_folder_is_an_empty_cache(cli, command):
    assert cli.json("cache", command)["files"] == []
    assert not cli.cache.exists()
