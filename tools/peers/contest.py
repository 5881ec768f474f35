"""What a comparison is made of, for any operator."""

import sys
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass
from typing import Any, Protocol

import warpkiln as wk


@dataclass
class Contender:
    name: str
    launch: Callable[[Any], object]
    """Takes one of the calls of an Inputs."""
    traits: frozenset[str] = frozenset()
    """How its layout or formula differs. Inputs knows the words."""

    @property
    def is_ours(self) -> bool:
        return self.name.startswith("warpkiln")


class Inputs(Protocol):
    bytes: int
    flops: int
    """On the tensor cores."""

    def calls(self, contender: Contender) -> Sequence[Any]:
        """Separate sets of tensors to cycle through. All contenders get the same memory."""

    def check(self, contender: Contender) -> None:
        """Runs it on poisoned outputs, and raises if it is wrong."""


@dataclass
class Contest:
    name: str
    title: str
    cases: dict[str, Callable[[wk.Timer], Inputs]]
    contenders: list[Callable[[], Contender]]
    """Each imports its library."""


@dataclass
class Row:
    case: str
    bytes: int
    flops: int
    microseconds: dict[str, float]


def installed(loaders: Iterable[Callable[[], Contender]]) -> list[Contender]:
    contenders = []
    for load in loaders:
        try:
            contenders.append(load())
        except (ImportError, OSError, AttributeError) as error:  # Absent, broken or too old.
            print(f"left out {load.__name__}: {error}", file=sys.stderr)
    return contenders


def run_case(name: str, inputs: Inputs, contenders: Sequence[Contender], timer: wk.Timer) -> Row:
    """A peer that fails is reported and left out of the row. One of ours ends the run."""
    launches = {}
    for contender in contenders:
        try:
            inputs.check(contender)
        except Exception as error:
            if contender.is_ours:
                raise
            print(f"left out {contender.name} at {name}: {error}", file=sys.stderr)
        else:
            launches[contender.name] = cycling(contender, inputs.calls(contender))
    times = timer.microseconds(inputs.bytes, *launches.values(), flops_per_call=inputs.flops)
    return Row(name, inputs.bytes, inputs.flops, dict(zip(launches, times, strict=True)))


def cycling(contender: Contender, calls: Sequence[Any]) -> Callable[[int], object]:
    return lambda index: contender.launch(calls[index % len(calls)])
