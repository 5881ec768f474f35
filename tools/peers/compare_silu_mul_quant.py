"""Times warpkiln's masked SiLU-mul-quant beside the peers that are installed, in one run.

warpkiln is timed by `warpkiln bench`, and the peers here by the same method (docs/performance.md).
"""

import argparse
import json
import subprocess
import sys
from collections.abc import Sequence

import torch

from graph_timer import GraphTimer
from masked_inputs import CAPACITY, EXPERTS, PICKS, MaskedInputs
from silu_peers import LIMIT, PEERS, Peer

CASES = [(48, "even"), (384, "even"), (6144, "even"), (6144, "zipf"), (24576, "even")]
GRID_MODES = ["persistent", "padded"]
# FP8 alone is 2.7% off. This only guards against timing a peer that is called wrongly.
MAX_RELATIVE_ERROR = 0.04


def time_warpkiln(program: str, d: int, rows: int, routing: str) -> dict[str, float]:
    axes = {"D": d, "ROWS": rows, "ROUTING": routing, "GRID_MODE": ",".join(GRID_MODES)}
    axes |= {"E": EXPERTS, "T": CAPACITY, "K": PICKS, "LIMIT": LIMIT}
    words = [program, "bench", "silu_mul_quant", "--json"]
    words += [f"{name}={value}" for name, value in axes.items()]
    results = json.loads(subprocess.check_output(words))["results"]
    times = {f"warpkiln {r['parameters']['GRID_MODE']}": r["microseconds"] for r in results}
    return {"floor": results[0]["floor_microseconds"], **times}


def time_peer(peer: Peer, inputs: MaskedInputs, timer: GraphTimer) -> float:
    calls = inputs.calls(peer.column_major_scales)
    inputs.poison_outputs()
    peer.launch(calls[0])
    error = calls[0].relative_error(LIMIT if peer.clamps else None)
    if not error < MAX_RELATIVE_ERROR:
        raise RuntimeError(f"{peer.name} is {error:.1%} off the reference")
    return timer.microseconds(inputs.bytes, lambda index: peer.launch(calls[index % len(calls)]))


def installed_peers() -> list[Peer]:
    peers = []
    for load in PEERS:
        try:
            peers.append(load())
        except ImportError as error:
            print(f"left out {load.__name__}: {error}", file=sys.stderr)
    return peers


def print_row(cells: Sequence[object]) -> None:
    print("| " + " | ".join(map(str, cells)) + " |", flush=True)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--warpkiln", default="build/bin/warpkiln", help="the CLI")
    parser.add_argument("--d", type=int, nargs="+", default=[2048, 3072], help="expert widths")
    options = parser.parse_args()

    peers = installed_peers()
    timer = GraphTimer()
    names = ["floor", *(f"warpkiln {mode}" for mode in GRID_MODES), *(peer.name for peer in peers)]
    print(f"{torch.cuda.get_device_name()}, microseconds\n")
    print_row(["D", "rows", "routing", *names])
    print_row(["---"] * (3 + len(names)))
    for d in options.d:
        for rows, routing in CASES:
            times = time_warpkiln(options.warpkiln, d, rows, routing)
            inputs = MaskedInputs(d, rows, routing, timer)
            times |= {peer.name: time_peer(peer, inputs, timer) for peer in peers}
            print_row([d, rows, routing, *(f"{times[name]:.2f}" for name in names)])
            del inputs
            torch.cuda.empty_cache()


if __name__ == "__main__":
    main()
