"""Times warpkiln's operators beside the peers that are installed, on the same tensors.

Writes peers.md and peers.png. docs/performance.md has the method.
"""

import argparse
import json
import subprocess
import sys
from collections.abc import Callable
from pathlib import Path

import torch

import attention_contests
import gemm_contests
import quant_contests
import report
import routed_contests
import warpkiln as wk
from contest import Row, installed, run_case

CONTESTS = [
    *attention_contests.CONTESTS,
    *routed_contests.CONTESTS,
    *gemm_contests.CONTESTS,
    *quant_contests.CONTESTS,
]


def measure_floor() -> Callable[[Row], float]:
    words = [sys.executable, "-m", "warpkiln", "bench", "quantize", "ROWS=1", "--json"]
    card = json.loads(subprocess.check_output(words))
    return lambda row: max(
        card["empty_launch_microseconds"],
        row.bytes / card["read_terabytes_per_second"] / 1e6,
        row.flops / card["fp8_teraflops_per_second"] / 1e6 if row.flops else 0,
    )


def main() -> None:
    names = [contest.name for contest in CONTESTS]
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--only", nargs="+", choices=names, default=names, help="default: all")
    parser.add_argument(
        "--out", type=Path, default=Path("build/peers"), help="default: %(default)s"
    )
    options = parser.parse_args()
    options.out.mkdir(parents=True, exist_ok=True)

    floor = measure_floor()
    timer = wk.Timer()
    gpu = torch.cuda.get_device_name()
    text = f"{gpu}, microseconds\n"
    results: dict[str, list[Row]] = {}
    for contest in (contest for contest in CONTESTS if contest.name in options.only):
        contenders = installed(contest.contenders)
        rows = results[contest.title] = []
        for case, make_inputs in contest.cases.items():
            print(f"{contest.title}: {case}", file=sys.stderr)
            rows.append(run_case(case, make_inputs(timer), contenders, timer))
            torch.cuda.empty_cache()
        text += f"\n### {contest.title}\n\n{report.table(rows, floor)}"
        (options.out / "peers.md").write_text(text)
    print(text)
    report.plot(results, gpu, options.out / "peers.png")


if __name__ == "__main__":
    main()
