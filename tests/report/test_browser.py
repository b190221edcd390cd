"""The pages in headless Chromium and Firefox."""

import pytest

from functional_nn.data import load
from functional_nn.report import separation_files
from functional_nn.trained.table_plane import separate_table
from tests.browsers import A4, PHONE

pytestmark = pytest.mark.slow


def assert_shown_as_typed(page, texts):
    shown = page.evaluate("document.querySelector('main').innerText")
    assert [text for text in texts if text not in shown] == []
    assert page.evaluate("window.ran") is None
    assert page.evaluate("document.querySelector('em, u, img[onerror]')") is None


def test_names_stay_text(visit, two, files_of, names):
    lists = [*names["columns"], *names["labels"], *names["methods"]]
    assert_shown_as_typed(visit(files_of(two)), [*lists, names["target"], names["dropped"]])


def test_the_report_of_separate(visit, table, names):
    page = visit(separation_files(separate_table(load(table), raw=False, command="<u>run</u>")))
    assert page.find("#verdict").text.startswith("Not separable")
    assert_shown_as_typed(page, [*names["columns"], *names["labels"], "<u>run</u>"])


def test_the_browser_shows_what_is_asked_for_and_notices_errors(visit):
    files = {"report.html": b"<!DOCTYPE html><script>window.missing()</script>"}
    asked = "['print', '(prefers-color-scheme: dark)'].map((query) => matchMedia(query).matches)"
    page = visit(files, dark=True)
    assert page.evaluate(f"[innerWidth, ...{asked}]") == [PHONE, False, True]
    page.view(A4, media="print")
    assert page.evaluate(f"[innerWidth, ...{asked}]") == [A4, True, False]
    assert page.pdf().startswith(b"%PDF")
    assert ["missing" in entry.text for entry in page.logged] == [True]
    page.logged.clear()
