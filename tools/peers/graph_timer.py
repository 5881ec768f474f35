"""The method of tools/gpu/timer.cpp, for kernels that only Python can launch."""

import math
import statistics
import time
from collections.abc import Callable

import torch

SCRATCH_BYTES = 1 << 30
BYTES_PER_REPLAY = 12 << 30
MIN_CALLS = 8
MAX_CALLS = 1024
REPLAYS = 9
REST_SECONDS = 0.005


def calls_to_cover(total: int, bytes_per_call: int, at_least: int) -> int:
    return min(max(math.ceil(total / bytes_per_call), at_least), MAX_CALLS)


class GraphTimer:
    def __init__(self) -> None:
        self.scratch = torch.ones(SCRATCH_BYTES // 4, device="cuda")
        self.l2_bytes: int = torch.cuda.get_device_properties(self.scratch.device).L2_cache_size

    def rotations(self, bytes_per_call: int) -> int:
        return calls_to_cover(4 * self.l2_bytes, bytes_per_call, 2)

    def microseconds(self, bytes_per_call: int, launch: Callable[[int], object]) -> float:
        calls = calls_to_cover(BYTES_PER_REPLAY, bytes_per_call, MIN_CALLS)
        graph = torch.cuda.CUDAGraph()
        with torch.cuda.graph(graph):
            for index in range(calls):
                launch(index)
        graph.replay()
        return statistics.median(self._replay(graph) for _ in range(REPLAYS)) / calls

    def _replay(self, graph: torch.cuda.CUDAGraph) -> float:
        start, end = (torch.cuda.Event(enable_timing=True) for _ in range(2))
        torch.cuda.synchronize()
        time.sleep(REST_SECONDS)
        self.scratch.sum()  # Empties L2, and keeps the GPU busy while the host submits the graph.
        start.record()
        graph.replay()
        end.record()
        end.synchronize()
        return float(start.elapsed_time(end)) * 1000
