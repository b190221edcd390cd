"""The site that `make docs` has built, in a browser."""

import functools
import http.server
import os
import threading
from pathlib import Path

import pytest
from selenium.webdriver.support.wait import WebDriverWait

from tests.browsers import A4

pytestmark = pytest.mark.slow

SITE = Path(__file__).parents[1] / "build" / "docs"


@pytest.fixture(scope="module")
def site():
    if not SITE.exists():
        (pytest.fail if os.environ.get("CI") else pytest.skip)("Run `make docs` first.")
    handler = functools.partial(http.server.SimpleHTTPRequestHandler, directory=SITE)
    with http.server.ThreadingHTTPServer(("127.0.0.1", 0), handler) as server:
        threading.Thread(target=server.serve_forever, daemon=True).start()
        yield f"http://127.0.0.1:{server.server_port}/"
        server.shutdown()


def test_the_root_is_the_front_page_and_prints_whole(site, browser):
    browser.driver.get(site)
    assert "Which learning rule does best" in browser.find("article").text
    browser.view(A4, media="print")
    blocks = "[...document.querySelectorAll('pre')]"
    assert not browser.evaluate(f"{blocks}.some((code) => code.scrollWidth > code.clientWidth + 1)")
    assert not browser.evaluate("document.querySelector('.skip-to-content').checkVisibility()")


def test_a_search_for_a_name_as_it_is_typed_finds_its_reference(site, browser):
    browser.view(1280)
    browser.driver.get(f"{site}search.html?q=fnn.fit")
    links = "[...document.querySelectorAll('ul.search a')].slice(0, 5).map((link) => link.hash)"
    WebDriverWait(browser.driver, 30).until(
        lambda _: "#functional_nn.fit" in browser.evaluate(links)
    )
