"""Keeps BLAS on one thread: the products here are small, and blocks already run side by side."""

from contextlib import AbstractContextManager
from functools import cache
from typing import Any

from threadpoolctl import ThreadpoolController

# Finding the loaded libraries takes longer than a small fit, so it is done once.
_controller = cache(ThreadpoolController)


def one_blas_thread() -> AbstractContextManager[Any]:
    limiter: AbstractContextManager[Any] = _controller().limit(limits=1, user_api="blas")
    return limiter
