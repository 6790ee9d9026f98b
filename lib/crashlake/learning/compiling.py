"""Numba, as every compiled loop uses it."""

from functools import partial
from pathlib import Path

from numba import njit

# From a zip, numba could cache only in a home folder, which executors may not have.
compiled = partial(njit, cache=Path(__file__).is_file(), nogil=True)
