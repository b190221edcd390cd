"""Free text as word features."""

import re

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from sklearn.feature_extraction.text import CountVectorizer

import functional_nn as fnn
from functional_nn.comparison.experiment import Experiment
from functional_nn.comparison.options import Options
from functional_nn.data import load, load_rows
from functional_nn.data.columns.words import words_in
from functional_nn.errors import InputError
from functional_nn.training.batches import Examples

FILLERS = "we had the soup and it was for lunch on monday with bread".split()  # noqa: SIM905


def reviews(rows=60):
    random = np.random.default_rng(0)
    liked = np.arange(rows) % 2
    texts = [
        f"{' '.join(random.choice(FILLERS, 4))}, {['Awful', 'Lovely'][label]} at table{row}!"
        for row, label in enumerate(liked)
    ]
    return pd.DataFrame({"review": texts, "liked": np.array(["no", "yes"])[liked]})


@pytest.fixture(scope="module")
def results(tmp_path_factory):
    folder = tmp_path_factory.mktemp("reviews")
    reviews().to_csv(folder / "reviews.csv", index=False)
    quick = {"folds": 2, "repeats": 1, "seeds": 1, "learning_rates": [1.0], "epochs": 20}
    found = fnn.compare(folder / "reviews.csv", rules="logistic", out=folder / "out", **quick)
    assert found.results[0].score == 1
    return folder / "out"


def test_text_that_is_all_a_table_has_gives_scikit_learns_features():
    table = reviews()
    table.insert(0, "id", range(60))
    data, vectorizer = load(table), CountVectorizer(binary=True)
    assert_array_equal(data.x.toarray(), vectorizer.fit_transform(table.review).toarray())
    assert data.encoding.columns[0].words == tuple(vectorizer.get_feature_names_out())
    assert list(data.dropped) == ["id"]
    assert load_rows(["Lovely lovely soup"], data.encoding).x.sum() == 2
    assert_array_equal(load((list(table.review), table.liked)).x.toarray(), data.x.toarray())
    assert_array_equal(load(table, test=data).x[60:].toarray(), data.x.toarray())


@pytest.mark.parametrize("end", ["", "\n\n"])
def test_quotation_marks_in_tab_separated_sentences_join_no_rows(tmp_path, end):
    table = reviews(10)
    table.loc[2:5, "review"] = [
        '"So it opens',
        'and closes"',
        '"Fine" it is not',
        '"all in quotes"',
    ]
    lines = ["review\tliked", *map("\t".join, table.to_numpy())]
    (tmp_path / "bare.tsv").write_text("\n".join(lines) + end)
    table.loc[7, "review"] += "\nwith a second line"
    table.to_csv(tmp_path / "quoted.tsv", sep="\t", index=False)
    wanted = load(table).x.toarray()
    assert_array_equal(load(tmp_path / "bare.tsv").x.sum(axis=1)[:7], wanted.sum(axis=1)[:7])
    assert_array_equal(load(tmp_path / "quoted.tsv").x.toarray(), wanted)


def test_the_groups_of_texts_are_found():
    table = reviews(120)
    table.insert(0, "user_id", [f"U{row // 4}" for row in range(120)])
    data = load(table)
    assert (data.group_column, data.encoding.columns[0].name) == ("user_id", "review")


def test_other_columns_are_read_alike_beside_text():
    table = reviews()
    table.insert(0, "price", [0.0, np.nan, *np.linspace(5, 9, 58)])
    table.insert(0, "town", ["Ely", "Rye", "Ayr"] * 20)
    plain, data = load(table, drop="review"), load(table, text="review")
    assert_array_equal(data.x[:, :4].toarray(), plain.x)
    assert_array_equal(load_rows(table, data.encoding).x.toarray(), data.x.toarray())
    found, wanted = (training_and_test_rows(each) for each in (data, plain))
    assert_allclose(found[1][:, :4], wanted[1][:, :4], atol=1e-5)


def training_and_test_rows(data):
    """Of the first fold, as its model sees them."""
    experiment = Experiment(data, Options.checked(rules="logistic", repeats=1))
    task, inputs = experiment.candidates[0].task, experiment.candidates[0].inputs
    split = task.split(inputs, 0, None, 0)
    examples = split.prepared(Examples(*task.examples(inputs)))
    batches = (split.batch(examples, rows, rows >= 0).x for rows in task.rows(0, None))
    return [np.asarray(x.dense() if data.encoding.is_sparse else x) for x in batches]


def test_a_word_that_only_test_rows_have_never_reaches_the_model():
    data = load(reviews())
    training, test = training_and_test_rows(data)
    assert set(np.unique(training)) == set(np.unique(test)) == {0, 1}
    assert not test[:, ~training.any(axis=0)].any()
    assert "unheard" not in load(reviews(), test=(["unheard of"], ["no"])).encoding.columns[0].words


@pytest.mark.parametrize(
    ("text", "words"),
    [
        ("Didn\u2019t LIKE it, 2 stars 👎", ["didn't", "like", "it", "2", "stars", "👎"]),
        ("很好吃。ok", ["很", "好", "吃", "很好", "好吃", "ok"]),
        ("बहुत अच्छा है।", ["बहुत", "अच्छा", "है"]),
    ],
)
def test_words_in_any_script(text, words):
    assert words_in(text) == words


def test_sentences_without_spaces_are_text():
    texts = [f"这家餐厅的{dish}{how}" for dish in "鱼肉汤面饭" for how in ("很好吃", "太难吃")]
    assert "好吃" in load((texts, [1, 0] * 5)).encoding.columns[0].words


@pytest.mark.parametrize(
    "content",
    [
        'review\n"Lovely, really"\nawful soup\n',
        "review\nLovely, really\nawful soup\n",
        'Lovely, really\n\n"awful" soup, no?',
        "id,review\n1,lovely\n2,awful\n",
        "lovely,yes\nawful,no\n",
    ],
)
def test_a_saved_model_answers_for_a_file_of_sentences(results, content, tmp_path):
    (tmp_path / "new.txt").write_text(content)
    model = fnn.load(results)
    rows = load_rows(tmp_path / "new.txt", model.encoding)
    assert (model.scores(rows.x)[:, 0] > 0).tolist() == [True, False]


def test_a_saved_model_answers_for_strings_and_says_where_it_knows_no_word(results):
    with pytest.warns(UserWarning, match="first at row 3, 'review' has no word"):
        answers = fnn.load(results).predict(["so LOVELY", "awful", "zzz"])
    assert answers[:2].tolist() == ["yes", "no"]


def test_the_report_lists_the_words_that_weigh_most(results):
    page = (results / "report.html").read_text()
    firsts = re.findall(r"<dt>For (\w+)</dt>\s*<dd><bdi>(\w+)", page)
    assert firsts == [("yes", "lovely"), ("no", "awful")]


@pytest.mark.parametrize(
    ("options", "words"),
    [({"text": "liked"}, "both text and the target"), ({"text": "marks"}, "has no words")],
)
def test_a_column_that_cannot_be_text_is_refused(options, words):
    with pytest.raises(InputError, match=words):
        load(reviews().assign(marks=["!", "..."] * 30), target="liked", **options)
