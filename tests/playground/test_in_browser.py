"""The page as it is used: by mouse, finger and keyboard, from the command and in JupyterLab."""

import json
import os
import re
import subprocess
import sys
import time

import pytest
from selenium.webdriver import ActionChains, Keys
from selenium.webdriver.common.actions.pointer_input import PointerInput
from selenium.webdriver.support.select import Select
from selenium.webdriver.support.wait import WebDriverWait

from tests.browsers import FAULTS, LEAST_PIXELS, PHONE

pytestmark = pytest.mark.slow


class Page:
    def __init__(self, browser):
        self.browser, self.driver = browser, browser.driver

    def __getitem__(self, name):
        return self.browser.find(f".fnn-playground [name={name}]")

    def text(self, selector):
        found = "document.querySelector(arguments[0])?.textContent"
        return self.browser.evaluate(found, f".fnn-playground {selector}") or ""

    def shows(self, selector, pattern):
        waiting = WebDriverWait(self.driver, 60, 0.05)
        return waiting.until(lambda _: re.search(pattern, self.text(selector)), pattern)

    def choose(self, name, text):
        Select(self[name]).select_by_visible_text(text)

    def click(self, name):
        self.browser.evaluate("arguments[0].scrollIntoView({block: 'center'})", self[name])
        self[name].click()

    def type(self, field, text):
        field.send_keys(Keys.CONTROL, "a")
        field.send_keys(text, Keys.ENTER)

    def tool(self, value):
        radio = self.browser.find(f"[type=radio][value={value}]")
        self.browser.evaluate("arguments[0].scrollIntoView({block: 'center'})", radio)
        radio.click()

    def drag(self, *places, kind="mouse"):
        """Through places of the unit square, in the start's panel of a logic gate."""
        picture = self.browser.find(".fnn-picture")
        self.browser.evaluate("arguments[0].scrollIntoView({block: 'center'})", picture)
        frame = self.browser.evaluate("arguments[0].getBoundingClientRect().toJSON()", picture)
        actions = ActionChains(self.driver, 50, [PointerInput(kind, kind)])
        pointer, side = actions.w3c_actions.pointer_action, 1.12 * 1.24  # With the room around it.
        for number, (x, y) in enumerate(places):
            across = frame["x"] + frame["width"] * (0.5 + (x - 0.5) / side)
            up = frame["y"] + frame["height"] * (0.5 - (y - 0.5) / side)
            pointer.move_to_location(round(across), round(up))
            if number == 0:
                pointer.pointer_down()
        pointer.pointer_up()
        actions.perform()


@pytest.fixture
def page(browser, served):
    browser.logged.clear()
    with served("and") as address:
        browser.view(1280)
        browser.driver.get(address)
        page = Page(browser)
        page.shows("output", "Step 0")
        yield page
        asked = browser.evaluate("performance.getEntriesByType('resource').map((r) => r.name)")
        assert set(asked) == {address}
        browser.driver.get("about:blank")
    assert browser.logged == []


def wire(page, *numbers):
    for field, number in zip(page.driver.find_elements("name", "weight"), numbers, strict=True):
        page.type(field, str(number))
    page.shows(".fnn-equation", re.escape("{} * x1 + {} * x2 >= {}".format(*numbers)))


@pytest.mark.parametrize(("kind", "width"), [("mouse", 1280), ("touch", PHONE)])
def test_the_line_and_the_points_follow_the_pointer(page, kind, width):
    page.browser.view(width)
    wire(page, 1, 1, 0.5)
    assert page.text(".fnn-status span") == "training: 2 of 4 wrong"
    page.drag((0.25, 0.25), (0.5, 0.5), (0.75, 0.75), kind=kind)
    page.shows(".fnn-equation", r"1 \* x1 \+ 1 \* x2 >= 1\.(4[7-9]|5)")
    page.shows(".fnn-status span", "0 of 4 wrong")
    page.drag((0, 1), (0.5, 1), (0.8, 1), kind=kind)
    page.shows(".fnn-status span", "1 of 4 wrong")
    page.tool("add")
    page.drag((0.2, 0.3), kind=kind)
    page.shows(".fnn-status span", "1 of 5 wrong")
    page.tool("remove")
    page.drag((0.8, 1), kind=kind)
    page.shows(".fnn-status span", "0 of 4 wrong")
    page.tool("line")
    page.drag((0.5, 0.9), (0.5, 0.5), (0.5, 0.1), kind=kind)
    page.shows(".fnn-equation", r"where 1\.41\d* \* x1 >= 0\.(69|7)")


def test_a_race_by_keyboard_alone(page):
    wire(page, 1, 1, 9)
    page["step"].send_keys(Keys.ENTER)
    page.shows(".fnn-updates", r"perceptron.*bias-9 \+ .*logistic")
    page.type(page["x0"], "0.9")
    page["add"].send_keys(Keys.ENTER)
    page.shows(".fnn-status span", "of 5 wrong")
    page["play"].send_keys(Keys.SPACE)
    page.shows("output", r"Step \d\d")
    page.type(page.driver.find_elements("name", "rate")[1], "1")
    page.shows(".fnn-panel:nth-child(2) .fnn-status", "training: 0 of 5")
    assert page["play"].text == "Pause"
    page["moment"].send_keys(Keys.HOME)
    page.shows("output", "Step 0")
    assert page["play"].text == "Play"
    page["separate"].send_keys(Keys.ENTER)
    page.shows(".fnn-proof", "largest margin")


def test_a_table_s_text_stays_text_and_the_page_is_whole_at_any_width(page, tmp_path):
    name, label = "<img src=x onerror=window.ran=1>", "</script><b>" + "long_" * 9
    lines = [f"{k % 7},{k * k % 11},{label if k % 7 > 2 else 'no'}" for k in range(40)]
    (path := tmp_path / "own.csv").write_text("\n".join([f"{name},b,y", *lines]))
    page.browser.find("summary").click()
    page["upload"].send_keys(str(path))
    page.shows(".fnn-equation", re.escape(name))
    page.type(page["hidden"], "3, 2")
    page.shows(".fnn-layers", "h2.2")
    page.click("more")
    page.shows(".fnn-panel:nth-child(4)", "training")
    page.click("step")
    page.shows(".fnn-updates", "neuron h1.1")
    assert page.browser.evaluate("[window.ran, document.images.length]") == [None, 0]
    for width, dark in (PHONE, False), (PHONE, True), (768, False), (1280, True):
        page.browser.view(width, dark=dark)
        faults = page.driver.execute_script(FAULTS, LEAST_PIXELS, 1)
        # A long name is shortened under a neuron's picture, and beside an axis.
        assert [f for f in faults if not re.match('cut: <(bdi|div class="fnn-title)', f)] == []


@pytest.mark.parametrize("browser", ["chromium"], indirect=True)
def test_the_model_and_the_script_are_downloaded(page, tmp_path):
    how = {"behavior": "allow", "downloadPath": str(tmp_path)}
    page.driver.execute_cdp_cmd("Browser.setDownloadBehavior", how)
    page.click("separate")
    for button, name in ("model", "model.safetensors"), ("script", "repeat_run.py"):
        page.click(button)
        WebDriverWait(page.driver, 60).until(lambda _, name=name: (tmp_path / name).exists())
    (tmp_path / "rows.csv").write_text("x1,x2\n0.9,0.9\n0.2,1\n")

    def output(*arguments):
        return subprocess.check_output([sys.executable, *arguments], cwd=tmp_path, text=True)

    answers = output("-m", "functional_nn", "predict", "model.safetensors", "rows.csv")
    assert [line[0] for line in answers.splitlines()[1:]] == ["1", "0"]
    assert "0 of 4 training rows are wrong" in output("repeat_run.py")


CELL = """
import functional_nn as fnn

def mine(key, objective, params, batch):
    return jax.grad(objective.value)(params, batch)

import jax
playground = fnn.play("and", rules=["perceptron", mine])
playground
"""


@pytest.fixture
def jupyter(tmp_path):
    """The address of a notebook with two cells, in a JupyterLab of its own."""
    cells = [
        {
            "cell_type": "code",
            "source": source,
            "metadata": {},
            "outputs": [],
            "execution_count": None,
        }
        for source in (CELL, 'print(playground.script("mine"))')
    ]
    about = {"kernelspec": {"name": "python3", "display_name": "Python 3"}}
    notebook = {"cells": cells, "metadata": about, "nbformat": 4, "nbformat_minor": 4}
    (tmp_path / "play.ipynb").write_text(json.dumps(notebook))
    folders = {
        f"JUPYTER_{kind}_DIR": str(tmp_path / kind) for kind in ("CONFIG", "DATA", "RUNTIME")
    }
    options = [
        "--no-browser",
        "--allow-root",
        "--ip=127.0.0.1",
        "--port=0",
        "--expose-app-in-browser",
    ]
    options += ["--LabApp.news_url=None", "--LabApp.extension_manager=readonly"]
    options += ["--LabApp.check_for_updates_class=jupyterlab.NeverCheckForUpdate"]
    command = [sys.executable, "-m", "jupyterlab", *options]
    with subprocess.Popen(command, cwd=tmp_path, env=os.environ | folders) as process:
        try:
            while not (found := [p for p in tmp_path.glob("RUNTIME/*.json") if p.stat().st_size]):
                assert process.poll() is None
                time.sleep(0.2)
            server = json.loads(found[0].read_text())
            yield f"{server['url']}lab/tree/play.ipynb?token={server['token']}"
        finally:
            process.terminate()


@pytest.mark.parametrize("browser", ["chromium"], indirect=True)
def test_a_user_s_own_rule_races_in_jupyter(browser, jupyter):
    browser.view(1280)
    browser.driver.get(jupyter)
    waiting, page = WebDriverWait(browser.driver, 120), Page(browser)
    status = "window.jupyterapp?.shell.currentWidget?.sessionContext?.kernelDisplayStatus"
    waiting.until(lambda _: browser.evaluate(status) == "idle")
    run_cell = "void jupyterapp.commands.execute('notebook:run-cell-and-select-next')"
    browser.evaluate(run_cell)
    page.shows("output", "Step 0")
    page.choose("speed", "300 steps a second")
    page.click("play")
    page.shows(".fnn-panel:nth-child(3) .fnn-status", "training: 0 of 4")
    page.shows("output", r"Step \d{3}")
    page.click("step")
    page.shows(".fnn-updates", "perceptron.*mine")
    steps = page.text("output").split()[1].replace(",", "")
    browser.evaluate("void (jupyterapp.shell.currentWidget.content.activeCellIndex = 1)")
    browser.evaluate(run_cell)
    outputs = "JSON.stringify(jupyterapp.shell.currentWidget.model.cells.get(1).outputs.toJSON())"
    waiting.until(lambda _: f"until={steps}" in browser.evaluate(outputs))
    assert "def mine(key, objective, params, batch)" in browser.evaluate(outputs)
    browser.driver.get("about:blank")
