"""`functional-nn play`."""

import threading
from contextlib import suppress
from typing import Annotated, Any

from typer import Argument, Option

from ..errors import numbers_in
from . import terminal
from .arguments import Text, reading_options, takes, text


@takes(reading=reading_options)
def play(
    data: Annotated[
        Text, Argument(help="A table, or a preset such as and, xor or moons. [default: blobs]")
    ] = None,
    rules: Annotated[Text, text("A,B", "Up to four to race. The page can change them.")] = None,
    hidden: Annotated[Text, text("8,8", "The widths of hidden layers, likewise.")] = None,
    port: Annotated[int, text("N", "To listen on. [default: any that is free]")] = 0,
    no_browser: Annotated[bool, Option("--no-browser", help="Only print the address.")] = False,
    *,
    reading: dict[str, Any],
) -> None:
    """Open a page on which you draw a line, and race rules on your data, live."""
    import webbrowser

    from ..playground.server import serve
    from ..playground.session import Session

    def announce(address: str) -> None:
        terminal.show(address)
        terminal.notify("The playground is at that address. Ctrl-C stops it.")
        if not no_browser:  # Some browsers return only when they are closed.
            threading.Thread(target=webbrowser.open, args=[address], daemon=True).start()

    session = Session(data, rules, reading, hidden=hidden and numbers_in("--hidden", hidden, int))
    with suppress(KeyboardInterrupt):
        serve(session, port, announce)
