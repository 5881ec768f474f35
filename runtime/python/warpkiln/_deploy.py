"""Loading kernels at start-up, and counting what the cache did."""

import json
import os
import sys
from typing import NamedTuple

from warpkiln._library import StrPath, native
from warpkiln._operators import ScaleFormat


class Model(NamedTuple):
    """What one GPU runs of a mixture-of-experts model."""

    name: str
    h: int
    d: int
    """This GPU's share, as is `experts`."""
    experts: int
    top_k: int
    scale_format: ScaleFormat
    limit: float | None
    head_dim: int | None
    """None if warpkiln cannot run its attention."""
    covered: list[str]
    not_covered: list[str]
    notes: list[str]


class Counters(NamedTuple):
    """Of the kernels that were asked for since configure(). Launches do not count."""

    memory_hits: int
    disk_hits: int
    misses: int
    """Compiled, or refused."""
    compile_seconds: float
    """Summed over all threads."""


def load_model(
    config: StrPath, tp: int = 1, ep: int | None = None, *, device: int | None = None
) -> Model:
    """Loads every kernel that `warpkiln warm --model` compiles, so that no later call has to.

    `config` is a Hugging Face config.json, or its folder. `tp` divides each expert's width, and
    `ep` the experts. `device` is by default PyTorch's current GPU.
    """
    return Model(**json.loads(native("load_model")(os.fsencode(config), tp, ep, _gpu(device))))


def load_manifest(manifest: StrPath, *, device: int | None = None) -> int:
    """As load_model(), for the kernels that a run recorded. Returns their number."""
    return int(native("load_manifest")(os.fsencode(manifest), _gpu(device)))


def counters() -> Counters:
    return Counters(*json.loads(native("counters")()))


def _gpu(device: int | None) -> int | None:
    torch = sys.modules.get("torch")
    if device is None and torch and torch.cuda.is_initialized():
        return int(torch.cuda.current_device())
    return device
