import http.client
import json
import socket
from urllib.parse import urlsplit

import pytest


@pytest.fixture(scope="module")
def address(served):
    with served("xor", "--rules", "perceptron") as printed:
        yield urlsplit(printed)


def fetch(address, body=None, query=None, **headers):
    connection = http.client.HTTPConnection(address.netloc, timeout=60)
    path = f"/?{address.query if query is None else query}"
    headers = {name.replace("_", "-"): value for name, value in headers.items()}
    connection.request("GET" if body is None else "POST", path, body, headers)
    response = connection.getresponse()
    return response.status, response.read().decode()


def test_the_first_line_is_a_loopback_address_whose_page_answers(address):
    assert (address.scheme, address.hostname) == ("http", "127.0.0.1")
    assert len(address.query.removeprefix("token=")) >= 32
    assert fetch(address)[0] == 200
    status, reply = fetch(address, '{"do": "look"}', Origin=f"http://{address.netloc}")
    assert (status, json.loads(reply)["table"]) == (200, "xor")


@pytest.mark.parametrize("body", [None, '{"do": "advance", "steps": 1}'])
@pytest.mark.parametrize(
    "how",
    [
        {"query": ""},
        {"query": "token=%C3%A9"},
        {"Host": "example.test"},
        {"Origin": "http://example.test"},
        {"Origin": "http://127.0.0.1:1"},
        {"Origin": "null"},
    ],
    ids=str,
)
def test_others_requests_are_refused_and_do_nothing(address, body, how):
    assert fetch(address, body, **how)[0] == 403
    assert json.loads(fetch(address, '{"do": "look"}')[1])["step"] == 0


@pytest.mark.parametrize("body", [b"", b"\xff", b"[" * 5000, b'{"do": "advance"}'], ids=range(4))
def test_a_bad_request_gets_a_reason(address, body):
    status, reply = fetch(address, body)
    assert status == 400
    assert 10 < len(json.loads(reply)["error"]) < 400


def test_a_request_of_too_great_or_unknown_size_is_refused_unread(address):
    assert fetch(address, b"", Content_Length=str(10**10))[0] == 413
    assert fetch(address, b"0\r\n\r\n", Transfer_Encoding="chunked")[0] == 411


def test_a_port_that_is_taken_is_named():
    from functional_nn import InputError
    from functional_nn.playground.server import serve

    with socket.create_server(("127.0.0.1", 0)) as taken:
        port = taken.getsockname()[1]
        with pytest.raises(InputError, match=f"Port {port}"):
            serve(None, port, print)
