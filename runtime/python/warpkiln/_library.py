"""The C++ runtime. It is loaded at the first use, which keeps the import short."""

import functools
import os
import sys
import warnings
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path
from typing import Any

from warpkiln._errors import Error

Function = Callable[..., Any]
StrPath = str | os.PathLike[str]

_settings: tuple[Any, ...] = (None, b"", b"", b"")
_forgetters: list[Callable[[], None]] = []


def configure(
    *,
    cache_dir: StrPath | None = None,
    records: StrPath | None = None,
    read_only_cache_dirs: StrPath | Sequence[StrPath] = (),
    strict: bool | None = None,
    record_manifest: StrPath | None = None,
) -> None:
    """Replaces all the settings, reads the tuning records afresh, and resets counters().

    `read_only_cache_dirs` are searched before `cache_dir`. With `strict`, a miss raises CacheMiss
    and compiles nothing. Each kernel that is loaded is added to the file `record_manifest`. What is
    left out comes from the variable WARPKILN_<NAME>, and the two paths else from the XDG folders.
    """
    global _settings
    if isinstance(read_only_cache_dirs, (str, os.PathLike)):
        read_only_cache_dirs = [read_only_cache_dirs]
    paths = (cache_dir, records, record_manifest, *read_only_cache_dirs)
    _settings = (strict, *(os.fsencode(Path(p).absolute()) if p else b"" for p in paths))
    _configured.cache_clear()
    for forget in _forgetters:
        forget()


def on_configure(forget: Callable[[], None]) -> None:
    """`forget` drops whatever holds on to the runtime."""
    _forgetters.append(forget)


def native(name: str) -> Function:
    function: Function = _configured().find_function(name)
    return function


@contextmanager
def _without_starting_cuda() -> Iterator[None]:
    """tvm-ffi's import asks PyTorch whether there is a GPU. Unless that goes through NVML, which is
    slow, it starts CUDA, after which a forked process could not use the GPU."""
    check = "PYTORCH_NVML_BASED_CUDA_CHECK"
    torch = sys.modules.get("torch")
    if check in os.environ or (torch and torch.cuda.is_initialized()):
        yield
        return
    os.environ[check] = "1"
    try:
        yield
    finally:
        os.environ.pop(check, None)


@functools.cache
def _loaded() -> Any:
    with _without_starting_cuda():
        import tvm_ffi

    errors: list[type[Error]] = [Error, *Error.__subclasses__()]
    for error in errors:
        tvm_ffi.register_error(f"warpkiln.{error.__name__}", error)
    tvm_ffi.register_error("KeyboardInterrupt", KeyboardInterrupt)  # C++ passes it on.
    return tvm_ffi.load_module(str(Path(__file__).parent / "lib" / "libwarpkiln_python.so"))


@functools.cache
def _configured() -> Any:
    module = _loaded()
    module.find_function("configure")(_warn, *_settings)
    return module


def _warn(message: str) -> None:
    warnings.warn(f"warpkiln: {message}", RuntimeWarning, stacklevel=3)
