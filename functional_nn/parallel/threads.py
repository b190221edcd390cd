"""Threads for work that releases the interpreter: compiling, and compiled calls."""

from collections.abc import Callable, Iterator
from concurrent.futures import Future, ThreadPoolExecutor
from contextlib import contextmanager
from typing import Any

import jax


@contextmanager
def pool(threads: int) -> Iterator[Callable[..., Future[Any]]]:
    """Yields a `submit`. Leaving drops what is queued, so that Ctrl-C does not wait for it."""
    x64 = jax.enable_x64.value  # JAX's switches belong to a thread.

    def call(function: Callable[..., Any], *arguments: Any) -> Any:
        with jax.enable_x64(x64):
            return function(*arguments)

    executor = ThreadPoolExecutor(threads)
    try:
        yield lambda *task: executor.submit(call, *task)
    finally:
        executor.shutdown(wait=False, cancel_futures=True)
