import json
import signal
import subprocess
import sys
from contextlib import contextmanager

import pytest

from functional_nn.playground.session import Session


@pytest.fixture(scope="session")
def opened():
    """A session, and a function that asks it as the page would."""

    def open_session(*arguments, **settings):
        session = Session(*arguments, **settings)

        def ask(do, **request):
            reply = session.reply(json.dumps({"do": do, **request}))
            return json.loads(json.dumps(reply, allow_nan=False))

        return session, ask

    return open_session


@pytest.fixture(scope="session")
def served():
    """Run the command, and give its address. Ctrl-C must then stop it, with no traceback."""

    @contextmanager
    def serving(*arguments):
        command = [sys.executable, "-m", "functional_nn", "play", "--no-browser", *arguments]
        how = {"stdout": subprocess.PIPE, "stderr": subprocess.PIPE, "text": True}
        with subprocess.Popen(command, **how) as process:
            try:
                yield process.stdout.readline().strip()
                process.send_signal(signal.SIGINT)
                assert "Traceback" not in process.communicate(timeout=30)[1]
                assert process.returncode == 0
            finally:
                process.kill()

    return serving
