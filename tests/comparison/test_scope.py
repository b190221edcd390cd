"""What a score is for: the split that a table gets, and what the verdict says of the table."""

import numpy as np
import pandas as pd
import pytest

import functional_nn as fnn


@pytest.fixture
def random():
    return np.random.default_rng(0)


def compare(table, **options):
    return fnn.compare(table, rules="exact", **options)


def noise(random, rows, columns=3):
    return pd.DataFrame(random.normal(size=(rows, columns))).add_prefix("m")


@pytest.mark.parametrize("is_shuffled", [False, True])
def test_a_series_is_scored_on_later_days(random, is_shuffled):
    table = noise(random, 750).assign(date=pd.date_range("2020-01-01", periods=750))
    table["y"] = table.m0 + random.normal(size=750).cumsum()
    known, later = (
        table[:600].sample(frac=1, random_state=0) if is_shuffled else table[:600],
        table[600:],
    )
    found = compare(known)
    assert found.settings.split == "forward"
    assert "comes next in the order of 'date'" in found.verdict
    squared = np.mean((found.model.predict(later) - later.y) ** 2)
    best = found.results[0]
    assert best.rmse_interval[0] < np.sqrt(squared) < best.rmse_interval[1]
    assert best.r2_interval[0] < 1 - squared / later.y.var() < best.r2_interval[1]


def test_a_price_beside_its_own_lag_is_a_series(random):
    close = 100 + random.normal(size=401).cumsum()
    days = pd.date_range("2020-01-01", periods=400)
    table = pd.DataFrame({"date": days, "open": close[:-1], "close": close[1:]})
    assert compare(table).settings.split == "forward"


def test_years_and_months_together_give_the_order(random):
    table = noise(random, 144).assign(
        year=np.arange(144) // 12 + 2000, month=np.arange(144) % 12 + 1
    )
    table = table.assign(y=random.normal(size=144).cumsum()).sample(frac=1, random_state=0)
    assert compare(table).settings.split == "forward"


def test_a_dated_table_with_a_trend_is_no_series(random):
    days = random.integers(700, size=400)
    table = noise(random, 400).assign(sold=pd.Timestamp("2020-01-01") + pd.to_timedelta(days, "D"))
    found = compare(
        table.assign(y=table.m0 + days / 100 + random.normal(size=400)).sort_values("y")
    )
    assert found.settings.split == "shuffled"
    assert "--split forward" in found.verdict


def test_classes_that_were_collected_in_turn_are_not_tested_unlearned(random):
    y = np.arange(300) // 100
    table = (
        noise(random, 300).add(3 * y, axis=0).assign(date=pd.date_range("2020", periods=300), y=y)
    )
    assert compare(table).results[0].accuracy > 0.95


def panel(random, entities, times, names):
    entity, time = np.divmod(np.arange(entities * times), times)
    table = noise(random, len(time)).assign(unit=names(entity), year=1950 + time)
    level = 5 * random.normal(size=entities)[entity]
    return table.assign(y=level + table.m0 + 0.1 * time + random.normal(size=len(time)))


NAMES = {
    "numbers": lambda k: k + 1,
    "words": lambda k: [chr(97 + n // 26) + chr(97 + n % 26) for n in k],
}


@pytest.mark.parametrize("names", NAMES.values(), ids=NAMES)
def test_a_panel_of_many_entities_holds_them_out(random, names):
    table = panel(random, 40, 12, names)
    found, forward = compare(table), compare(table, split="forward")
    assert (found.settings.split, list(found.summary["dropped"])) == ("groups", ["unit"])
    assert (
        "new values of 'unit'. For later rows by 'year' of known ones, pass --split forward"
        in found.verdict
    )
    assert found.results[0].r2 < 0.2 < 0.9 < forward.results[0].r2
    assert forward.results[0].fold_r2.min() > 0.85


@pytest.mark.parametrize("names", NAMES.values(), ids=NAMES)
def test_a_panel_of_many_times_holds_out_the_later_ones(random, names):
    table = panel(random, 20, 64, names)
    found = compare(table)
    assert (found.settings.split, found.summary["dropped"]) == ("forward", {})
    assert found.results[0].r2 > 0.9
    assert "with known values of 'unit'. For new ones, pass --groups unit" in found.verdict
    for asked in ({"groups": "unit"}, {"split": "groups"}):
        assert compare(table, **asked).data.group_column == "unit"


def test_subjects_are_held_out_however_long_their_recordings(random):
    table = panel(random, 12, 80, NAMES["numbers"]).rename(columns={"unit": "subject", "year": "t"})
    assert compare(table).settings.split == "groups"


def test_a_grid_of_ages_and_years_is_no_panel(random):
    age, year = np.divmod(np.arange(60 * 10), 10)
    y = np.sin(age / 20) + year / 10 + 0.1 * random.normal(size=600)
    found = compare(pd.DataFrame({"age": age, "year": 2000 + year, "y": y}))
    assert (found.settings.split, found.summary["dropped"]) == ("shuffled", {})


def test_of_two_levels_of_groups_the_coarser_is_held_out(random):
    compound, pose = np.arange(450) // 9, np.arange(450) // 3
    x = random.normal(size=(50, 12))[compound] + 0.3 * random.normal(size=(450, 12))
    table = pd.DataFrame(x).add_prefix("m").assign(y=random.permutation(50)[compound] % 2)
    table.insert(0, "pose", [f"{p // 3}_{p % 3}+{k % 3}" for k, p in enumerate(pose)])
    table.insert(0, "compound", [f"C-{k}" for k in compound])
    found = compare(table)
    assert found.data.group_column == "compound"
    assert found.results[0].accuracy < 0.68


def test_speakers_with_names_are_groups(random):
    names = np.repeat([f"{letter}ob" for letter in "BCDFGHJKLMNPRST"], 20)
    table = noise(random, 300).assign(**{"Speaker Number": names}, y=np.arange(300) % 2)
    assert compare(table).data.group_column == "Speaker Number"


@pytest.mark.parametrize(
    "column",
    [
        [f"{1 + k // 6}{'ABCDEF'[k % 6]}" for k in range(180)],
        [f"INV-{2018 + k // 30}-{1 + k % 30:03}" for k in range(180)],
    ],
    ids=["seats", "invoices"],
)
def test_stems_alone_are_no_groups(random, column):
    table = noise(random, 180).assign(v=column, y=random.integers(2, size=180))
    assert compare(table).settings.split == "shuffled"


def test_independent_rows_of_coarse_columns_are_shuffled(random):
    table = pd.DataFrame(random.integers(10, size=(2000, 8))).add_prefix("q")
    found = compare(table.assign(segment=random.integers(40, size=2000), y=table.q0 + table.q1 > 9))
    assert found.settings.split == "shuffled"
    assert "The score is for new rows like these." in found.verdict


@pytest.mark.parametrize("sign", [1, -1])
def test_a_target_that_is_a_sum_of_columns_is_named(random, sign):
    table = noise(random, 300).assign(casual=random.integers(999, size=300))
    table["members"] = random.integers(3000, size=300)
    total = table.members + sign * table.casual
    assert "a weighted sum of 'casual' and 'members'" in compare(table.assign(y=total)).verdict
    assert "sum" not in compare(table.assign(y=total + random.normal(0, 100, 300))).verdict


def test_a_mistyped_target_is_named_with_the_score_without_it(random, tmp_path):
    table = noise(random, 300)
    table["y"] = 250 + 30 * table.m0 + 10 * random.normal(size=300)
    table.loc[11, "y"] *= 100
    table.to_csv(tmp_path / "t.csv", index=False)
    found = fnn.compare(tmp_path / "t.csv", repeats=1)
    best = found.results[0]
    assert best.r2 < 0.1 < 0.7 < best.r2_without_wild
    assert (
        f"line 13 lies far from the others. Without it, R² is {best.r2_without_wild:.3f}"
        in found.verdict
    )
