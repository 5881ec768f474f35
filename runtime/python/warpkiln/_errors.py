"""The exceptions of the C++ runtime, under the same names."""


class Error(Exception):
    """The base of all of warpkiln's exceptions."""


class InvalidArgument(Error, ValueError):  # noqa: N818
    """An argument was refused. Nothing was launched."""


class Unavailable(Error, RuntimeError):  # noqa: N818
    """This machine lacks the driver, a supported GPU or NVRTC."""


class CompileError(Error, RuntimeError):
    """NVRTC refused the source. The message holds its log."""


class CacheMiss(Error, RuntimeError):  # noqa: N818
    """Strict mode forbade a compile. The message ends with the command that mends the cache."""


class TuningError(Error, RuntimeError):
    """The tuning records could not be written, or a template could not be tuned."""


class DriverError(Error, RuntimeError):
    """A call to the CUDA driver failed."""
