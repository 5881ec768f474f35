"""Times `warm --model` into an empty cache and a full one, and loading the result into the GPU."""

import argparse
import itertools
import json
import statistics
import subprocess
import tempfile
import time
from pathlib import Path

import warpkiln as wk

REPEATS = 3


def warm(config: Path, ep: int, cache: str) -> int:
    words = ["--model", str(config), "--ep", str(ep), "--arch", "sm_90a", "--cache-dir", cache]
    program = Path(wk.__file__).parent / "bin" / "warpkiln"
    return len(json.loads(subprocess.check_output([program, "warm", *words, "--json"]))["kernels"])


def sample(config: Path, ep: int) -> list[float]:
    """The kernels, and the milliseconds of each step."""
    with tempfile.TemporaryDirectory() as cache:
        wk.configure(cache_dir=cache, strict=True)
        times = [time.perf_counter()]
        for _ in range(2):
            kernels = warm(config, ep, cache)
            times.append(time.perf_counter())
        wk.load_model(config, ep=ep)
        times.append(time.perf_counter())
    return [kernels, *(1e3 * (end - start) for start, end in itertools.pairwise(times))]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("configs", type=Path, nargs="+")
    parser.add_argument("--ep", type=int, default=8)
    options = parser.parse_args()
    print("| Model | Kernels | Warming, ms | Again | load_model |\n|---|---|---|---|---|")
    for config in options.configs:
        samples = [sample(config, options.ep) for _ in range(REPEATS)]
        medians = (f"{statistics.median(column):.0f}" for column in zip(*samples, strict=True))
        print(f"| {config.stem} | {' | '.join(medians)} |", flush=True)


if __name__ == "__main__":
    main()
