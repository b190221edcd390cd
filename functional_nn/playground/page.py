"""The page's markup, style and script. It draws with the player's own."""

import json
from importlib.resources import files

from ..report.player.fragment import asset
from .requests import MOST_FILE_BYTES, MOST_RULES, MOST_STEPS


def _own(name: str) -> str:
    return files(__package__).joinpath("assets", name).read_text("utf-8")


def style() -> str:
    return asset("player.css") + _own("playground.css")


def script() -> str:
    """It defines `startPlayground(parent, send)`, where `send` promises the reply to a request."""
    constants = {"MARKUP": _own("playground.html"), "MOST_RULES": MOST_RULES}
    constants |= {"MOST_STEPS": MOST_STEPS, "MOST_FILE_BYTES": MOST_FILE_BYTES}
    # No markup may end the element that holds the script.
    given = json.dumps(constants).replace("<", "\\u003c")
    parts = *map(asset, ("shapes.js", "panels.js")), *map(_own, _SCRIPTS)
    return "\n".join([f"const {{ {', '.join(constants)} }} = {given};", *parts])


_SCRIPTS = "requests.js", "showing.js", "pointing.js", "controls.js"


def for_server(nonce: str) -> str:
    return _own("page.html").format(nonce=nonce, style=style(), script=script())


def for_notebook() -> str:
    return script() + _own("widget.js")
