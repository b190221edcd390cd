"""How long a job will still take."""

import sys
import time
from collections.abc import Callable

# Until a job has run this long, its pace says little.
_SETTLING_SECONDS = 5
_SECONDS_BETWEEN_LINES = 60


def _to_standard_error(line: str) -> None:
    print(line, file=sys.stderr, flush=True)


class TimeLeft:
    """Is told what is under way, and each share that is done. `say` gets a line once a minute."""

    def __init__(self, say: Callable[[str], None] = _to_standard_error) -> None:
        self._say, self.done, self.words = say, 0.0, ""
        self._began = self._last_said = time.monotonic()

    def __call__(self, doing: str, share: float) -> None:
        now = time.monotonic()
        if not self.done and not share:  # Compiling comes first, and says nothing of the pace.
            self._began = now
        self.done += share
        if now - self._began < _SETTLING_SECONDS or not 0 < self.done < 1:
            return
        self.words = f"about {_in_words((now - self._began) * (1 / self.done - 1))} left"
        if now - self._last_said >= _SECONDS_BETWEEN_LINES:
            self._last_said = now
            self._say(f"{self.done:.0%} done, {self.words}.")


def _in_words(seconds: float) -> str:
    if seconds < 90:
        return f"{max(5, 5 * round(seconds / 5))} s"
    return f"{seconds / 60:.0f} min" if seconds < 90 * 60 else f"{seconds / 3600:.1f} h"
