"""The playground in a notebook. The kernel answers the page's requests as they come."""

import json
from typing import Any

import anywidget

from ..errors import InputError
from ..trained.classifier import Classifier
from ..trained.regressor import Regressor
from . import page
from .session import Session


class Playground(anywidget.AnyWidget):
    _esm, _css = page.for_notebook(), page.style()

    def __init__(self, session: Session) -> None:
        super().__init__()
        self._session = session
        self.on_msg(self._answer)

    def _answer(self, _: Any, message: dict[str, Any], buffers: Any) -> None:
        try:
            reply = self._session.reply(json.dumps(message["request"]))
        except InputError as error:
            reply = {"error": str(error)}
        except Exception as error:  # It may be the user's own rule's, and the page is waiting.
            reply = {"error": f"{type(error).__name__}: {error}"}
        self.send({"id": message["id"], "reply": reply})

    def model(self, rule: str | None = None) -> Classifier | Regressor:
        """As it now stands, under the rule of this name or else the one chosen on the page."""
        return self._session.model(rule)

    def script(self, rule: str | None = None) -> str:
        """Python that repeats that rule's run."""
        return self._session.script(rule)

    def __repr__(self) -> str:
        return "Playground(to be shown in a notebook; elsewhere, run `functional-nn play`)"
