"""Numba, as every compiled loop uses it."""

from collections.abc import Callable
from pathlib import Path
from typing import Any, TypeVar, cast

from numba import njit

Function = TypeVar("Function", bound=Callable[..., Any])


def compiled(function: Function, **options: Any) -> Function:
    # From a zip, numba could cache only in a home folder, which executors may not have.
    return cast(Function, njit(cache=Path(__file__).is_file(), nogil=True, **options)(function))
