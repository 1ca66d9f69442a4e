"""Saying in one line that the machine ran out of something, whichever library noticed."""

import errno
import re
from collections.abc import Iterator

from policy_trt.errors import InputError, PolicyTrtError, UnavailableError, one_line

# Libraries in C and C++ have no MemoryError, and say so in their own words.
_NO_MEMORY = re.compile(
    r"can(no|')t allocate memory|bad_alloc|failed to allocate|failed to map segment"
    r"|cannot map zero-fill|can't start new thread|pthread_create failed",
    re.IGNORECASE,
)
_NO_SPACE = (errno.ENOSPC, errno.EDQUOT, errno.EFBIG)


def explain(error: Exception) -> PolicyTrtError | None:
    """None for a defect of ours, which should keep its traceback."""
    # A reader that meets a limit of the machine blames its file, so the first cause decides.
    for cause in _causes(error):
        if isinstance(cause, MemoryError) or _NO_MEMORY.search(str(cause)):
            return UnavailableError(
                "There is not enough memory",
                "Close other programs, add swap, or do this on a larger machine.",
            )
        if isinstance(cause, OSError) and cause.errno in _NO_SPACE:
            return UnavailableError(
                f"A file cannot be written ({one_line(cause)})",
                "Free some space where the output goes, and in TMPDIR.",
            )
    if isinstance(error, OSError):
        return InputError(one_line(error), "Check the path and its permissions.")
    return error if isinstance(error, PolicyTrtError) else None


def _causes(error: BaseException | None) -> Iterator[BaseException]:
    while error:
        yield error
        error = error.__cause__ or error.__context__
