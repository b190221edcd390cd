"""Every kind of page is whole on a phone, in the dark and on A4, and so is every figure."""

import functools
import io
import itertools
import json
import re
import subprocess

import numpy as np
import pandas as pd
import pytest
from matplotlib.text import Text
from matplotlib.transforms import Bbox
from PIL import Image

import functional_nn as fnn
from functional_nn.data import load
from functional_nn.plots.layout import WIDTH
from functional_nn.report import benchmark_files, comparison_files, separation_files
from functional_nn.trained.table_plane import separate_table
from tests.browsers import A4, FAULTS, LEAST_PIXELS, PHONE, program

pytestmark = pytest.mark.slow

LEAST_POINTS = 8.3  # Of a figure's lettering, at the size that it was drawn.
KINDS = ("classes", "network", "regression", "text", "departments", "many classes", "long names")
KINDS += ("separable", "overlapping", "three columns", "benchmark")
DEPARTMENTS = [
    *("Administration", "Communications", "Customer Support", "Engineering", "Finance", "Legal"),
    *("Human Resources", "Logistics", "Manufacturing", "Marketing", "Procurement", "Research"),
]
QUESTIONS = [
    f"How satisfied are you with the quality of the {part} that you received"
    for part in ("service", "food", "WARM WELCOME", "bill")
]
ANSWERS = ["No, I would not come back, and I would tell my friends so", "Yes_" * 16, "Perhaps"]
QUICK = {"folds": 2, "repeats": 1, "epochs": 3, "learning_rates": [0.01, 0.1]}


@pytest.fixture(scope="session")
def made(two, network, wandering, with_figures):
    """A kind's files, and the figures that were drawn for them."""
    x = np.random.default_rng(0).normal(size=(80, 60))
    survey = pd.DataFrame(1e6 * x[:, :4], columns=QUESTIONS)
    answers = np.array(ANSWERS)[(x[:, 0] > x[:, 9]).astype(int)]
    reviews = [f"{'good' if a > 0 else 'bad'} food, visit {k}" for k, a in enumerate(x[:, 0])]
    long_rules = {f"{QUESTIONS[0]} {rule}": rule for rule in ("logistic", "hinge")}
    rules = {f"perceptron number {k}": "perceptron" for k in range(6)} | long_rules
    tasks = {f"{QUESTIONS[k % 2]} {k}": (x[:, k : k + 2], x[:, 5] > 0) for k in range(8)}

    def compared(data, **options):
        return comparison_files(fnn.compare(data, **QUICK, **options))

    def separated(*data):
        return separation_files(separate_table(load(data), False, "functional-nn " + "a/b" * 40))

    tune = {"weight_decay": [0, 1e-5, 1e-4, 1e-3, 3e-3, 0.01, 0.03, 0.1], "batch_size": [8]}
    ways = {
        "classes": lambda: comparison_files(two),
        "network": lambda: comparison_files(network),
        "regression": lambda: compared((survey, 1e7 * x[:, 0]), rules="delta", tune=tune),
        "text": lambda: compared((reviews, x[:, 0] > 0), rules=long_rules),
        "departments": lambda: comparison_files(wandering(120, 4, 12, labels=DEPARTMENTS)),
        "many classes": lambda: comparison_files(wandering(120, 2, 40, methods=30)),
        "long names": lambda: comparison_files(
            wandering(60, 4, 3, labels=ANSWERS, columns=QUESTIONS)
        ),
        "separable": lambda: separated(x, x[:, 0] > 0),
        "overlapping": lambda: separated(survey, answers),
        "three columns": lambda: separated(survey[QUESTIONS[:3]], answers),
        "benchmark": lambda: benchmark_files(fnn.benchmark(tasks, rules=rules, **QUICK)),
    }
    return functools.cache(lambda kind: with_figures(ways[kind]))


@pytest.mark.parametrize("kind", KINDS)
def test_a_figure_s_text_lies_within_its_panel_and_clear_of_other_text(kind, made):
    for figure in made(kind)[1]:
        panel = WIDTH * figure.dpi
        for ax in figure.axes:
            cell = ax.get_subplotspec().get_position(figure).transformed(figure.transFigure)
            assert cell.width == pytest.approx(panel)
            assert_apart_within(cell, texts_of(ax), apart=ax.name != "3d")
        for legend in figure.legends:
            floor = min(ax.get_tightbbox().y0 for ax in figure.axes)
            strip = Bbox.from_bounds((figure.bbox.width - panel) / 2, 0, panel, floor)
            assert_apart_within(strip, legend.get_texts(), apart=True)


def texts_of(ax):
    texts = [text for text in ax.get_children() if isinstance(text, Text)]
    for axis in (ax.xaxis, ax.yaxis, *([ax.zaxis] if ax.name == "3d" else [])):
        low, high = sorted(axis.get_view_interval())
        ticks = axis.get_major_ticks(len(axis.get_majorticklocs()))
        shown = [tick for tick in ticks if low <= tick.get_loc() <= high]
        texts += [axis.label, axis.offsetText, *(t for k in shown for t in (k.label1, k.label2))]
    return [text for text in texts if text.get_visible() and text.get_text()]


def assert_apart_within(cell, texts, apart):
    boxes = [(text.get_text(), text.get_window_extent()) for text in texts]
    assert min(text.get_fontsize() for text in texts) >= LEAST_POINTS
    assert [t for t, box in boxes if (box.min < cell.min).any() or (box.max > cell.max).any()] == []
    pairs = itertools.combinations(boxes, 2) if apart else ()
    assert [(a, b) for (a, one), (b, other) in pairs if one.fully_overlaps(other)] == []


@pytest.mark.parametrize("kind", KINDS)
def test_nothing_is_cut_folded_faint_or_small(kind, made, visit):
    files, _ = made(kind)
    picture = next(content for name, content in files.items() if name.endswith(".png"))
    lettering = LEAST_POINTS / 72 * Image.open(io.BytesIO(picture)).info["dpi"][0]
    page = visit(files)
    views = [(PHONE, False, "screen"), (PHONE, True, "screen"), (768, False, "screen")]
    for width, dark, media in [*views, (1280, True, "screen"), (A4, True, "print")]:
        page.view(width, dark=dark, media=media)
        assert page.driver.execute_script(FAULTS, LEAST_PIXELS, lettering) == [], (width, media)


def test_the_measurement_notices_each_kind_of_fault(visit):
    html = """<!DOCTYPE html><main><details></details><p style="font-size: 9px">a</p>
        <p style="color: #ccc">b</p><p style="width: 2em; overflow-wrap: anywhere">Logistics</p>
        <div style="overflow: auto"><p style="width: 500px">c</p></div></main>"""
    faults = visit({"report.html": html.encode()}).driver.execute_script(FAULTS, LEAST_PIXELS, 1)
    kinds = [fault.partition(":")[0] for fault in faults]
    assert kinds == ["folded", "small", "faint", '"Logistics" is broken', "cut", "off the page"]


def test_panels_stack_on_a_phone_and_the_dark_page_is_dark(made, visit):
    page = visit(made("separable")[0], dark=True)
    lefts = "[...document.querySelectorAll('.panels > img')].map((image) => image.x)"
    assert len(page.evaluate(lefts)) == 2
    assert len(set(page.evaluate(lefts))) == 1
    shot = Image.open(io.BytesIO(page.driver.get_screenshot_as_png())).convert("L")
    assert shot.getpixel((2, 2)) < 50
    page.view(A4, media="print")
    assert len(set(page.evaluate(lefts))) == 2


def test_the_ranking_has_each_name_and_heading_in_sight_on_a_phone(two, made, visit):
    page = visit(made("classes")[0])
    rows = page.driver.find_elements("css selector", "#ranking tbody tr")
    headings, *expected = two.rows()
    assert [row.text.split() for row in rows] == [" ".join(row).split() for row in expected]
    cells = "[...document.querySelector('#ranking tbody tr').querySelectorAll('td')]"
    assert page.evaluate(f"{cells}.map((cell) => cell.dataset.heading)") == headings[1:]
    assert page.evaluate(f"getComputedStyle({cells}[0], '::before').content") != "none"


def printed(page):
    command = [program("pdftotext"), "-layout", "-", "-"]
    return subprocess.run(
        command, input=page.pdf(), capture_output=True, check=True
    ).stdout.decode()


def test_the_printed_page_of_separate_has_the_equation_support_rows_and_all_weights(made, visit):
    files, _ = made("separable")
    text, record = printed(visit(files)), json.loads(files["results.json"])
    assert "".join(record["equation"].split()) in "".join(text.split())
    proof = text[text.index("Support rows") : text.index("Confusion matrix")]
    lines = re.findall(r"(\d+) +(?:True|False)", proof)
    assert list(map(int, lines)) == [row + 1 for row in record["support"]]
    weights = {name: float(w) for name, w in re.findall(r"(?m)^\s*(x\d+) +(\S+) +\S+$", text)}
    assert weights == pytest.approx(record["weights"], rel=1e-5)
    assert len(weights) == 60


def test_the_printed_matrix_of_twelve_classes_has_whole_words(made, visit):
    text = printed(visit(made("departments")[0]))
    matrix = text[text.index("Confusion matrix") : text.index("What was read")]
    words = " ".join(DEPARTMENTS).split()
    assert {word: matrix.count(word) for word in words} == dict.fromkeys(words, 2)


def test_on_a_phone_a_count_stands_by_its_class_and_cannot_be_taken_for_one(wandering, visit):
    page = visit(comparison_files(wandering(100, 4, 10)))
    cell = """((cell, text) => {
      text.selectNodeContents(cell);
      const label = getComputedStyle(cell, "::before");
      const gap = text.getBoundingClientRect().x - cell.getBoundingClientRect().x;
      return [cell.dataset.heading, gap - parseFloat(label.width)];
    })(document.querySelector(arguments[0]), new Range())"""
    for selector, heading in ("#confusion td", "answered 0"), ("#weights td", "class 0"):
        label, gap = page.evaluate(cell, selector)
        assert label == heading
        assert 0 < gap < 10


def test_each_section_has_a_link_and_the_weights_come_last(made, visit):
    page = visit(made("network")[0])
    sections = page.evaluate("[...document.querySelectorAll('section')].map((s) => '#' + s.id)")
    assert page.evaluate("[...document.querySelectorAll('nav a')].map((a) => a.hash)") == sections
    assert sections[-1] == "#weights"
    page.evaluate(
        "document.querySelector('#diagnostics figure > img:last-of-type').scrollIntoView()"
    )
    assert (
        0
        <= page.evaluate("document.querySelector('#diagnostics .legend').getBoundingClientRect().y")
        < 740
    )


def test_eight_rules_make_a_table_on_a_wide_screen_and_a_task_links_back(tmp_path, browser):
    rules = (
        "perceptron,averaged-perceptron,delta,sigmoid-delta,logistic,hinge,passive-aggressive,exact"
    )
    fnn.benchmark(["iris", "breast-cancer"], rules=rules, metric="balanced", out=tmp_path, **QUICK)
    browser.view(1280)
    browser.driver.get((tmp_path / "report.html").as_uri())
    assert browser.find("#scores thead").is_displayed()
    browser.find("#scores a").click()
    browser.find(".back a").click()
    assert browser.driver.title == "Learning rules on 2 tasks"


def test_an_equation_breaks_between_its_terms_and_follows_the_proof(made, visit):
    page = visit(made("separable")[0])
    terms = page.driver.find_elements("css selector", "#proof ~ #equation span")
    assert len(terms) == 61
    assert len({round(term.rect["height"]) for term in terms}) == 1


def test_an_equation_of_hundreds_of_terms_is_left_to_the_results():
    x = np.random.default_rng(0).normal(size=(20, 300))
    files = separation_files(separate_table(load((x, x[:, 0] > 0)), False, "functional-nn"))
    assert b"It has 300 terms" in files["report.html"]
    assert b"* x300" in files["results.json"]


def test_a_sample_of_a_regression_s_answers_is_called_one():
    x = np.random.default_rng(0).normal(size=(2400, 2))
    page = comparison_files(fnn.compare((x, x.sum(1)), rules="exact", **QUICK))["report.html"]
    assert b"A sample of 1,200 of the 2,400 rows is drawn" in page
