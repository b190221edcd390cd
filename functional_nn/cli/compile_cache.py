"""Keeping compiled programs between runs of the command."""

import re
import warnings
from typing import Any

import platformdirs

_UNREADABLE = re.compile(r"Error reading persistent compilation cache entry for '([\w.-]+)'")


def keep_compiled_programs() -> None:
    """Compiling takes longer than training on most tables, so the next run reuses it."""
    import jax

    if jax.config.values["jax_compilation_cache_dir"] is not None:
        return
    cache = platformdirs.user_cache_path("functional-nn") / "jax"
    jax.config.update("jax_compilation_cache_dir", str(cache))
    jax.config.update("jax_persistent_cache_min_compile_time_secs", 0)
    show = warnings.showwarning

    def discard_or_show(message: Any, *place: Any, **more: Any) -> None:
        """JAX never overwrites an entry, so one that was cut off would stay so for ever."""
        if not (unreadable := _UNREADABLE.match(str(message))):
            return show(message, *place, **more)
        for entry in cache.glob(f"{unreadable[1]}-*"):  # The warning names only the program.
            entry.unlink(missing_ok=True)
        return None

    warnings.filterwarnings("always", _UNREADABLE.pattern)
    warnings.showwarning = discard_or_show
