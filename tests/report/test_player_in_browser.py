"""The player in headless Chromium and Firefox."""

from dataclasses import replace

import numpy as np
import pytest
from selenium.webdriver import ActionChains, Keys
from selenium.webdriver.common.actions.pointer_input import PointerInput
from selenium.webdriver.support.wait import WebDriverWait

import functional_nn as fnn
from functional_nn.plots import style
from tests.report.players import made_up, player_of, scores_by_hand

# For each row of the first panel: its class, its place, whether it is crossed, and its shade.
DRAWN = """(() => {
  const picture = document.querySelector(".fnn-picture");
  const starts = (path) => path.getAttribute("d").match(/M[-\\d]+,[-\\d]+/g) ?? [];
  const crossed = starts(picture.querySelector(".fnn-wrong"));
  return [...picture.querySelectorAll(".fnn-rows")].flatMap((rows) => starts(rows).map((start) => {
    const [x, y] = start.slice(1).split(",").map(Number);
    const regions = [...picture.querySelectorAll(".fnn-region")];
    const region = regions.find((area) => area.isPointInFill(new DOMPoint(x + 0.1, 3000.1 - y)));
    return [+rows.dataset.class, x, y, +crossed.includes(start), +(region?.dataset.class ?? -1)];
  }));
})()"""


@pytest.fixture
def watch(visit, tmp_path):
    def open_player(player, **view):
        return visit({"report.html": player.save(tmp_path / "player.html").read_bytes()}, **view)

    return open_player


def texts(page, selector):
    shown = "[...document.querySelectorAll(arguments[0])].map((each) => each.innerText)"
    return [" ".join(text.split()) for text in page.evaluate(shown, selector)]


@pytest.mark.parametrize(("features", "classes", "hidden"), [(2, 3, ()), (2, 3, (4,)), (6, 2, ())])
def test_shades_and_crosses_are_the_models_answers(watch, features, classes, hidden):
    problem, tracks = made_up(24, features, classes, hidden=hidden, frames=3)
    page, order = watch(player_of(problem, tracks)), np.argsort(problem.y[:, 0], kind="stable")
    for frame in range(3):
        answers = scores_by_hand(tracks[0], frame, problem.x[order]).argmax(axis=1)
        labels, _, _, crossed, shades = np.transpose(page.evaluate(DRAWN))
        assert np.array_equal(labels, problem.y[order, 0])
        assert np.array_equal(shades, answers)
        assert np.array_equal(crossed, answers != labels)
        assert texts(page, ".fnn-status")[0].startswith(f"{sum(crossed)} of 24 rows wrong")
        page.find("input").send_keys(Keys.ARROW_RIGHT)


@pytest.mark.slow
def test_playing_and_scrubbing(watch):
    page = watch(player_of(*made_up(10, 3, 2, runs=2, frames=41)))
    button, output, scrubber = map(page.find, ("button", "output", "input"))
    assert (button.text, output.text) == ("Play", "Epoch 0 of 40")
    ActionChains(page.driver, duration=0).click(page.find(".fnn-errors svg")).perform()
    assert output.text == "Epoch 20 of 40"
    button.click()
    assert button.text == "Pause"
    scrubber.send_keys(Keys.END, Keys.ARROW_LEFT)
    assert (button.text, output.text) == ("Play", "Epoch 39 of 40")
    scrubber.send_keys(" ")
    WebDriverWait(page.driver, 20, 0.05).until(lambda _: output.text == "Epoch 40 of 40")
    assert button.text == "Play"
    assert page.evaluate("document.querySelector('.fnn-moment').getBBox().x") == 1


@pytest.mark.slow
@pytest.mark.parametrize("pointer", ["mouse", "touch"])
def test_pointing_at_a_row_tells_its_line_and_label_as_text(watch, names, pointer):
    problem, tracks = made_up(6, 2, 2)
    tracks[0].trajectory.causes[1] = 2
    problem = replace(problem, classes=names["labels"], features=names["columns"][1:3])
    page = watch(player_of(problem, [replace(tracks[0], name=names["methods"][0])]))
    page.find("input").send_keys(Keys.ARROW_RIGHT)
    assert texts(page, ".fnn-status")[0].endswith("update from line 11")
    ring = page.find(".fnn-picture .fnn-cause")
    actions = ActionChains(page.driver, duration=0, devices=[PointerInput(pointer, pointer)])
    actions.click(ring).perform()
    assert page.find(".fnn-tip").text.splitlines()[0] == f"line 11: {names['labels'][0]}"

    (shown,) = texts(page, ".fnn-player")
    assert all(name in shown for name in (*problem.classes, *problem.features, names["methods"][0]))
    assert page.evaluate("window.ran ?? document.querySelector('em, img')") is None


def test_after_back_the_menu_names_the_pair_that_is_drawn_and_classes_keep_their_looks(watch):
    page, looks = watch(player_of(*made_up(18, 4, 3))), set()
    look = """[...document.querySelectorAll(".fnn-rows")].map((row) =>
      [row.dataset.class, getComputedStyle(row).fill, row.getAttribute("d").match(/m.*?z/)[0]])"""
    for option in page.driver.find_elements("css selector", "option")[::-1]:
        option.click()
        looks |= set(map(tuple, page.evaluate(look)))
    labels, fills, markers = zip(*sorted(looks), strict=True)
    assert (labels, len(set(markers))) == (("0", "1", "2"), 3)
    colours = [tuple(bytes.fromhex(style.look(label).color[1:])) for label in range(3)]
    assert list(fills) == [f"rgb{colour}" for colour in colours]

    page.find("option:nth-child(2)").click()
    page.driver.get("about:blank")
    page.driver.back()
    drawn = " and ".join(f"kind {label}" for label, *_ in sorted(page.evaluate(look)))
    assert drawn == page.find("option:checked").text


@pytest.mark.slow
def test_players_in_one_notebook_page_are_independent(visit):
    page = visit({"report.html": b"<!DOCTYPE html><link rel=icon href='data:,'><p>A notebook</p>"})
    fragment = player_of(*made_up(10, 2, 2))._repr_html_()
    add = "document.body.append(document.createRange().createContextualFragment(arguments[0]))"
    for _ in range(2):
        page.evaluate(add, fragment)
    page.find(".fnn-player:last-child input").send_keys(Keys.END)
    assert texts(page, "output") == ["Epoch 0 of 3", "Epoch 3 of 3"]
    assert page.evaluate("getComputedStyle(document.querySelector('p')).fontSize") == "16px"


@pytest.mark.slow
def test_panels_stack_on_a_phone_and_paper_shows_the_end(watch, two):
    lefts = "[...document.querySelectorAll('.fnn-panel')].map((panel) => panel.offsetLeft)"
    page = watch(fnn.watch(two), dark=True)
    assert len(set(page.evaluate(lefts))) == 1
    assert page.evaluate("document.documentElement.scrollWidth") <= 375
    pen = page.evaluate("getComputedStyle(document.querySelector('.fnn-border')).stroke")
    assert pen == "rgb(232, 232, 232)"
    page.view(672, media="print")
    assert len(set(page.evaluate(lefts))) == 2
    page.evaluate("dispatchEvent(new Event('beforeprint'))")
    assert texts(page, "output") == ["Epoch 60 of 60"]
    page.evaluate("dispatchEvent(new Event('afterprint'))")
    assert texts(page, "output") == ["Epoch 0 of 60"]


@pytest.mark.slow
def test_frames_without_a_plane_say_why(watch):
    problem, tracks = made_up(10, 3, 2, frames=3)
    layer = tracks[0].trajectory.params[0]
    layer["w"][0], layer["b"][:2], layer["w"][2] = 0, 1e4, np.nan
    page = watch(player_of(problem, tracks))
    for remark in ("no plane yet", "no border in view", "diverged"):
        assert remark in texts(page, ".fnn-status")[0]
        page.find("input").send_keys(Keys.ARROW_RIGHT)


@pytest.mark.slow
@pytest.mark.parametrize(("features", "classes"), [(2, 2), (5, 3), (1, 0)])
def test_without_rows_the_errors_still_play(watch, features, classes):
    page = watch(player_of(*made_up(10, features, classes), show_rows=False))
    page.find("input").send_keys(Keys.END)
    assert texts(page, ".fnn-status")[0].endswith("step 3")
    assert texts(page, ".fnn-rows") == []
    assert len(page.driver.find_elements("css selector", ".fnn-border")) == (features <= 2)


def swipe(page, kind, *moves):
    """From the middle of the error curve."""
    actions = ActionChains(page.driver, duration=60, devices=[PointerInput(kind, kind)])
    actions.click_and_hold(page.find(".fnn-errors svg"))
    for move in moves:
        actions.move_by_offset(*move)
    actions.release().perform()


@pytest.mark.slow
@pytest.mark.parametrize("pointer", ["mouse", "touch"])
def test_a_drag_past_the_curve_s_end_reaches_it_and_a_finger_can_scroll(watch, pointer):
    page = watch(player_of(*made_up(10, 3, 2, runs=4, frames=41)))
    if pointer == "touch":
        swipe(page, pointer, (1, -20), (1, -20), (1, -20))
        assert texts(page, "output") == ["Epoch 0 of 40"]
    room = (
        373
        - page.find(".fnn-errors svg").rect["x"]
        - page.find(".fnn-errors svg").rect["width"] / 2
    )
    swipe(page, pointer, (30, 0), (int(room) - 32, 0))
    assert texts(page, "output") == ["Epoch 40 of 40"]


@pytest.mark.slow
def test_the_menu_of_pairs_stays_in_view_and_its_choice_outlasts_back(watch):
    page = watch(player_of(*made_up(18, 4, 3, runs=4)))
    assert "this pair's 12 rows" in texts(page, ".fnn-status")[0]
    assert texts(page, ".fnn-key")[0].startswith("y: kind 0")
    page.evaluate("scrollTo(0, 500)")
    page.find("button").send_keys(Keys.TAB)
    covering = """((box) => document.elementFromPoint(box.x + 9, box.y + 9).tagName)(
        document.activeElement.getBoundingClientRect())"""
    assert page.evaluate(covering) == "SELECT"
    page.find("option:nth-child(3)").click()
    chosen = page.find("option:checked").text
    page.driver.get("about:blank")
    page.driver.back()
    assert page.find("option:checked").text == chosen
