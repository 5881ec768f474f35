"""The timer of `warpkiln bench`, for anything that PyTorch can capture in a graph."""

from collections.abc import Callable
from typing import TYPE_CHECKING

from warpkiln._frameworks import HAS_TORCH, require_torch
from warpkiln._library import native

if TYPE_CHECKING or HAS_TORCH:
    import torch

Launch = Callable[[int], object]


class Timer:
    """Times kernels on the current GPU, in CUDA graphs that start with a cold L2."""

    def __init__(self) -> None:
        require_torch("Timer")
        self._plan, self._race = native("open_timer")(torch.cuda.current_device())

    def rotations(self, bytes_per_call: int) -> int:
        """How many separate sets of tensors the calls must cycle through for L2 to stay cold."""
        return int(self._plan(bytes_per_call, 0)[0])

    def microseconds(
        self, bytes_per_call: int, *launches: Launch, flops_per_call: int = 0
    ) -> list[float]:
        """The time of one call of each, taken in turns. A launch gets the number of the call."""
        calls = self._plan(bytes_per_call, flops_per_call)[1]
        return list(self._race(calls, [_capture(launch, calls) for launch in launches]))


def _capture(launch: Launch, calls: int) -> Callable[[int], None]:
    launch(0)  # Whatever it compiles or allocates once stays out of the graph.
    graph = torch.cuda.CUDAGraph()
    with torch.cuda.graph(graph):
        for index in range(calls):
            launch(index)

    def replay(stream: int) -> None:
        with torch.cuda.stream(torch.cuda.ExternalStream(stream)):
            graph.replay()

    return replay
