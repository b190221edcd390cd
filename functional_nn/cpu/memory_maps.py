"""Keeping a long process under Linux's limit on memory maps.

XLA maps each kernel of a CPU into memory by itself, and JAX keeps every program. A process may
have 65,530 maps, and the compiler crashes at the next.
"""

import gc
from pathlib import Path

import jax

_MAPS = Path("/proc/self/maps")
_MOST_MAPS = 30_000


def make_room_to_compile() -> None:
    """Free JAX's programs if there are many. Those that are needed again are compiled again."""
    if _MAPS.exists() and _MAPS.read_bytes().count(b"\n") > _MOST_MAPS:
        jax.clear_caches()
        gc.collect()
