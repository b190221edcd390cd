"""What repeats a result: one command, or each of those that a folder grew by."""

import re
import shlex
from collections.abc import Mapping
from pathlib import Path
from typing import Any, NamedTuple

from ..storage import provenance

_OUT = re.compile(r"""\s--out[= ](?:'[^']*'|"[^"]*"|[^\s'"])+""")


class Invocation(NamedTuple):
    """Each of `commands` is a line for a shell, or a Python script that ends in a call."""

    commands: tuple[str, ...]
    out: Path | None = None

    def after(self, earlier: Mapping[str, Any]) -> "Invocation":
        """Behind the commands of an `earlier` record, some of whose results are still shown."""
        before = earlier.get("commands") or [earlier["command"]]
        commands = [*before, *(command for command in self.commands if command not in before)]
        last = self.commands[-1]
        return self._replace(commands=(*commands, *[last] * (commands[-1] != last)))

    def record(self) -> dict[str, Any]:
        return provenance.record(self._script()) | {"commands": list(self.commands)}

    def _script(self) -> str:
        """Several commands all write to one folder, however each of them named it."""
        if len(self.commands) == 1 or self.out is None:
            return self.commands[-1]
        typed = _OUT.search(self.commands[-1]) if _is_shell(self.commands[-1]) else None
        folder = provenance.without_home(str(self.out)) if typed else self.out.resolve().name
        option = typed[0] if typed else f" --out {shlex.quote(folder)}"

        def step(command: str) -> str:
            if _is_shell(command):
                return _OUT.sub("", command) + option
            call = f"{command.removesuffix(')')}, out={folder!r})"
            return f"python - <<'END'\n{call}\nEND" if any(map(_is_shell, self.commands)) else call

        return "\n".join(map(step, self.commands))


def _is_shell(command: str) -> bool:
    return command.startswith("functional-nn ")
