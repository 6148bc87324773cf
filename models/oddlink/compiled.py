"""The decorator for compiled kernels, and the types that they are written with."""

import functools
import hashlib
import os
import re
from collections.abc import Callable
from pathlib import Path
from typing import Any, TypeVar, cast

import numba
from numpy.typing import NDArray

Array = NDArray[Any]
Record = Any
"""One row of a structured array. Compiled code reads its fields as attributes, which no static type describes."""

_Function = TypeVar("_Function", bound=Callable[..., Any])
_LIBRARY = Path(__file__).parent
_IMPORT = re.compile(r"^from (oddlink[\w.]+) import", re.MULTILINE)


def kernel(function: _Function) -> _Function:
    """Compile a function on first use, and keep the result on disk.

    A kernel releases the GIL and cannot allocate: its caller hands it every array. That lets Numba leave out reference
    counting, which otherwise costs more than the arithmetic. There is no fast-math, so a result does not depend on how
    a loop was vectorised.
    """
    chosen = numba.config.CACHE_DIR
    home = Path(chosen or os.environ.get("XDG_CACHE_HOME") or Path.home() / ".cache")
    # Numba checks a cached kernel against its own file only, though it holds the code of the kernels that it calls.
    numba.config.CACHE_DIR = str(home / "oddlink" / _source_digest(function.__module__))
    try:
        compiler = numba.njit(cache=True, nogil=True, error_model="numpy", _nrt=False, no_cfunc_wrapper=True)
        return cast(_Function, compiler(function))
    finally:
        numba.config.CACHE_DIR = chosen


@functools.cache
def _source_digest(module: str) -> str:
    """A hash of a module's source and of all that it imports from this library."""
    path = _LIBRARY.parent / f"{module.replace('.', '/')}.py"
    source = path.read_text(encoding="utf-8") if path.exists() else ""
    imported = "".join(_source_digest(name) for name in _IMPORT.findall(source))
    return hashlib.sha256((source + imported).encode()).hexdigest()[:16]
