"""A file as people save it gives the clean file's result, or a message that says where and why."""

import csv
import gzip
import io
import sys
import time

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from numpy.testing import assert_array_equal

from functional_nn.data import load, load_rows
from functional_nn.errors import InputError

HEADER = "fee,city,kids,repaid\n"
BODY = "1250.5,Zürich,2,yes\n-3.25,New York,0,no\n,Zürich,1,no\n40,New York,5,yes\n"
CLEAN = HEADER + BODY
X = [[1250.5, 0, 1, 2], [-3.25, 1, 0, 0], [np.nan, 0, 1, 1], [40, 1, 0, 5]]
EUROPEAN = CLEAN.replace(",", ";").replace(".", ",")


def quote_all(text):
    return "".join('"' + line.replace(",", '","') + '"\n' for line in text.splitlines())


SAME_TABLE = {
    "clean": CLEAN,
    "gzip": gzip.compress(CLEAN.encode()),
    "byte-order mark": CLEAN.encode("utf-8-sig"),
    "utf-16": CLEAN.encode("utf-16"),
    "utf-16 big-endian": ("\ufeff" + CLEAN).encode("utf-16-be"),
    "windows-1252": CLEAN.encode("cp1252"),
    "crlf": CLEAN.replace("\n", "\r\n"),
    "cr": CLEAN.replace("\n", "\r"),
    "no last line end": CLEAN.rstrip(),
    "tabs": CLEAN.replace(",", "\t"),
    "doubled tab": CLEAN.replace(",", "\t").replace("40\t", "40\t\t"),
    "pipes": CLEAN.replace(",", "|"),
    "aligned": CLEAN.replace("\n,", "\n?,").replace("New York", '"New York"').replace(",", "   "),
    "decimal commas": EUROPEAN,
    "thousands points": EUROPEAN.replace("1250", "1.250"),
    "thousands spaces": EUROPEAN.replace("1250", "1\u202f250"),
    "thousands commas": CLEAN.replace("1250.5", '"1,250.5"'),
    "currency": CLEAN.replace("1250.5", "$1250.5").replace("-3.25", "($3.25)"),
    "percent": CLEAN.replace("1250.5", "1250.5%").replace("-3.25", "\u22123.25 %"),
    "quoted": quote_all(CLEAN),
    "spaces round quotes": quote_all(CLEAN).replace(",", " , "),
    "single quotes": quote_all(CLEAN).replace('"', "'"),
    "markdown": (HEADER + "---,---,---,---\n" + BODY).replace(",", " | "),
    "stray spaces": CLEAN.replace(",", " , "),
    "trailing separator": CLEAN.replace("\n", ",\n"),
    "trailing separator below the header": HEADER + BODY.replace("\n", ",\n"),
    "trailing separator in the header": HEADER.replace("\n", ",\n") + BODY,
    "title": "Loans, by city\n\n" + CLEAN,
    "padded title": "Loans,,,\nExported,2024-01-31,,\n,,,\n" + CLEAN,
    "comments": "# fees, cities, kids, and loans\n" + CLEAN + "# end\n",
    "commented header": "# " + CLEAN,
    "groups above the names": "money,home,,outcome\n" + CLEAN,
    "declared separator": "sep=;\n" + EUROPEAN,
    "code fence": "```csv\n" + CLEAN + "```\n",
    "empty rows": CLEAN.replace("no\n", "no\n\n,,,\n  \n"),
    "files joined": CLEAN.replace("0,no\n", "0,no\n" + HEADER),
    "label case": CLEAN.replace("5,yes", "5,YES"),
    "decomposed accent": CLEAN.replace("ü", "u\u0308", 1),
    "unlabelled rows": CLEAN + "7,Rome,1,\nTotal,,8,n/a\n",
    **{
        f"gap as {mark}": CLEAN.replace("\n,", f"\n{mark},")
        for mark in ["NA", "n/a", "?", "NaN", "null", "None", "-", "#DIV/0!", " "]
    },
}


@pytest.mark.parametrize("content", SAME_TABLE.values(), ids=SAME_TABLE)
def test_gives_the_clean_result(write, content):
    data = load(write(content))
    assert_array_equal(data.x, X)
    assert data.y.tolist() == [1, 0, 0, 1]
    assert data.classes == ("no", "yes")
    assert data.encoding.features == ("fee", "city=New York", "city=Zürich", "kids")
    assert data.gaps == {"fee": 1}


@pytest.mark.parametrize(
    ("content", "message"),
    [
        (CLEAN + "1,Rome,2,no,3\n", r"line 6 has 5 cells where the table has 4.*--skip-rows 6"),
        (CLEAN + "1,Rome\n", r"line 6 has 2 cells.*--skip-rows 6"),
        (CLEAN + "1287.25,Total,8,no\n", r"line 6 looks like a row of totals.*--skip-rows 6"),
        (CLEAN + "1287.25,Rome,8,Total\n", r"line 6 looks like a row of totals"),
        (CLEAN + "about 3,Rome,1,no\n", r"line 6, column 'fee'.*'about 3'.*--skip-rows 6"),
        (CLEAN + "inf,Rome,1,no\n", r"line 6, column 'fee': 'inf' is too large"),
        (CLEAN + "1,Rome,1,no.\n", r"line 6.*'no\.' differs from 'no'"),
    ],
)
def test_a_faulty_line_is_named_and_can_be_skipped(write, content, message):
    with pytest.raises(InputError, match=message):
        load(write(content))
    assert_array_equal(load(write(content), skip_rows=[6]).x, X)


@pytest.mark.parametrize(
    ("content", "message"),
    [
        ("", "is empty"),
        (HEADER, "no rows of data"),
        ("x\n1\n2\n", "only one column"),
        (CLEAN.replace("0,no", '0,"no'), "line 3: a quoted cell does not end"),
        ("1,a\n" + BODY, "line 1 has 2 cells"),
        (BODY.replace("1250.5", "about 3"), "line 1, column 1"),
        ("x,y\n1,a\n2,a\n3,b\n4,b\n5,a\n15,b\n", "sums of those above"),
        ('[{"x": 1, "y": 2}]', "not a table"),
        (bytes(range(256)) * 4, "not a table"),
        (gzip.compress(CLEAN.encode(), mtime=0)[:-12], "cut off"),  # All workers need one test id.
        (b"PK\x03\x04 and no more", "damaged"),
    ],
)
def test_refusals(write, content, message):
    with pytest.raises(InputError, match=message):
        load(write(content))


@pytest.mark.parametrize(
    ("content", "has_header"),
    [
        (BODY, False),
        ("day of visit,risk\n13 Jan 2024,very high\n20 Jan 2024,very low\n", True),
        ("A11,6,A34,1\nA12,48,A32,2\nA14,12,A30,1\n", False),
        ("p,x,s\ne,x,y\np,b,s\ne,b,y\n", False),
        ("size,coat,kind\nbig,red,p\nsmall,red,e\nbig,tan,e\n", True),
        ("x,y\n1,y\n2,n\n3,y\n", True),
        ("1,2,3,a\n4,5,6,b\n7,8,8,a\n", False),
        ("1,no\n2,yes\n", False),
        ("0,1,2\n" + "0.5,1.5,a\n2.5,0.5,b\n", True),
        ("0,1,2\n" + "0.5,1.5,0\n2.5,0.5,1\n" * 6, True),
        ("400,410,420,kind\n" + "0.5,1.5,1,a\n2.5,0.5,2,b\n" * 6, True),
        ("2019,2020,kind\n5,7,0\n2,9,1\n", True),
        ("2,more,low\n3,4,high\n4,more,low\n2,2,high\n3,4,low\n", False),
        ("?,1.5,a\n2.5,0.5,b\n3.5,1,a\n", False),
    ],
)
def test_header_is_told_from_data(write, content, has_header):
    assert len(load(write(content)).y) == content.count("\n") - has_header


def test_a_guess_about_the_header_can_be_overruled(write):
    assert load(write("7,3\n1,0\n2,1\n"), header=True).target == "3"
    assert len(load(write("a,b\nc,d\ne,f\n"), header=False).y) == 3


def test_the_header_of_a_joined_file_of_words_is_no_class(write):
    data = load(write(("size,coat,kind\n" + "big,red,p\nsmall,tan,e\n" * 5) * 2))
    assert (data.target, data.classes, len(data.y)) == ("kind", ("e", "p"), 20)


def test_headers_that_r_and_numpy_write(write):
    r_table = load(write('"x" "y"\n"7" 0.5 "a"\n"9" 0.1 "b"\n"12" 0.7 "a"\n'))
    assert (r_table.encoding.features, r_table.x[:, 0].tolist()) == (("x",), [0.5, 0.1, 0.7])
    saved = io.StringIO()
    np.savetxt(saved, [[0.5, 0], [0.1, 1], [0.7, 1]], header="size kind")
    data = load(write(saved.getvalue()))
    assert (data.encoding.features, data.target, data.classes) == (("size",), "kind", (0, 1))


def test_columns_aligned_with_both_tabs_and_spaces(write):
    data = load(write('18.0   8   307.0\t"big car"\n5.5    4\t\t 97.0\t"small car"\n'))
    assert data.x.tolist() == [[18, 8, 307], [5.5, 4, 97]]
    assert data.classes == ("big car", "small car")


def test_the_commas_of_prose_do_not_separate(write):
    assert load(write("Doe, A;0\nRoe, B;1\n")).encoding.columns[0].levels == ("Doe, A", "Roe, B")


def test_decimal_commas_between_spaces_need_the_separator(write):
    data = load(write("1,5 2,5 a\n3,5 1,5 b\n"), separator="space")
    assert data.x.tolist() == [[1.5, 2.5], [3.5, 1.5]]


def test_standard_input(monkeypatch):
    monkeypatch.setattr(sys, "stdin", io.TextIOWrapper(io.BytesIO(gzip.compress(CLEAN.encode()))))
    data = load("-")
    assert_array_equal(data.x, X)
    assert data.source == "standard input"


def test_the_file_named_is_the_file_read(write):
    write("x,y\n7,a\n9,b\n", "data1.csv")
    assert_array_equal(load(write(CLEAN, "data[1].csv")).x, X)


def test_a_missing_file_suggests_the_nearest(write):
    with pytest.raises(InputError, match=r"Did you mean '.*loans\.csv'"):
        load(write(CLEAN, "loans.csv").with_name("loan.csv"))
    with pytest.raises(InputError, match="Did you mean 'breast-cancer'"):
        load("breast_cancer")


@pytest.mark.parametrize("encoding", ["utf-8", "cp1252"])
def test_the_first_accent_may_come_late(write, encoding):
    rows = f"{'a' * 1000},no\n" * 1100
    data = load(write(f"x,y\n{rows}b,déjà\n".encode(encoding)))
    assert data.classes == ("déjà", "no")


def grades(header, labels, encoding):
    rows = (f"{i * 7 % 23}.5,{labels[i % len(labels)]}\r\n" for i in range(21))
    return (header + "\r\n" + "".join(rows)).encode(encoding)


@pytest.mark.parametrize(
    ("encoding", "named", "header", "labels"),
    [
        ("gbk", "gb18030", "重量,结果", ["合格", "不合格"]),
        ("shift_jis", "cp932", "重さ,結果", ["合格", "不合格"]),
        ("cp1251", "cp1251", "вес,итог", ["годен", "брак"]),
        ("cp949", "cp949", "무게,결과", ["합격", "불합격"]),
        ("big5", "big5", "重量,結果", ["合格", "不合格"]),
        ("cp1252", "cp1252", "Größe,Güte", ["schön", "übel"]),
    ],
)
def test_a_legacy_encoding_is_read_and_named(write, encoding, named, header, labels):
    data = load(write(grades(header, labels, encoding)))
    assert (data.encoding.names, set(data.classes)) == (tuple(header.split(",")), set(labels))
    assert named in data.notices[0]
    assert "--encoding" not in str(load(write(grades(header, labels, "utf-8"))).notices)


def test_too_little_text_to_tell_takes_the_encoding_option(write):
    path = write(grades("w,k", "カニア", "shift_jis"))
    assert "--encoding" in load(path).notices[0]
    data = load(path, test=path, encoding="shift_jis")
    assert (set(data.classes), data.test_rows) == (set("カニア"), 21)
    assert_array_equal(load_rows(path, data.encoding, encoding="shift_jis").y, data.y[:21])
    assert load_rows([[1.5]], encoding=data.encoding).x.tolist() == [[1.5]]
    with pytest.raises(InputError, match=r"not all utf-8 text.*--encoding"):
        load(path, encoding="utf-8")
    with pytest.raises(InputError, match="Did you mean 'shift_jis'"):
        load(path, encoding="shift_jiss")


@pytest.mark.parametrize(
    "cell",
    ["a" * 140_000, "word " * 28_000, '"' + "so, on\n" * 20_000 + '"', "a/b.c-" * 24_000],
    ids=["letters", "words", "lines", "path"],
)
@pytest.mark.parametrize("row", [0, 9])
def test_a_huge_cell_is_read_at_once(write, cell, row):
    rows = (f"{i}.5,{cell if i == row else 'short'},{i % 2}\n" for i in range(10))
    start = time.process_time()
    data = load(write("x,note,y\n" + "".join(rows)), drop="note")
    assert data.x[:, 0].tolist() == [i + 0.5 for i in range(10)]
    assert time.process_time() - start < 3


@settings(derandomize=True, deadline=None, max_examples=40, database=None)
@given(
    values=st.lists(st.floats(-1e100, 1e100), min_size=3, max_size=12),
    word=st.text("abé ,;\"'|\n", max_size=6),
    separator=st.sampled_from(",;\t|"),
    quoting=st.sampled_from([csv.QUOTE_MINIMAL, csv.QUOTE_ALL]),
)
def test_what_csv_writes_is_read_back_exactly(tmp_path_factory, values, word, separator, quoting):
    path = tmp_path_factory.getbasetemp() / "written.csv"
    rows = [[value, f"w{word}", i % 2] for i, value in enumerate([0.5, *values])]
    with path.open("w", encoding="utf-8", newline="") as file:
        csv.writer(file, delimiter=separator, quoting=quoting).writerows(
            [["x", "note", "y"], *rows]
        )
    data = load(path, keep=["x"])
    assert data.x[:, 0].tolist() == [0.5, *values]
    assert data.y.tolist() == [row[2] for row in rows]


@settings(derandomize=True, deadline=None, max_examples=80, database=None)
@given(st.lists(st.sampled_from([*'01a,,;\t \n\n"#.-:%é\0', "NA", "1/2/24", "1,a\n", "2,b\n"])))
def test_any_text_is_read_or_refused_in_words(tmp_path_factory, pieces):
    path = tmp_path_factory.getbasetemp() / "noise.csv"
    path.write_bytes("".join(pieces).encode())
    try:
        data = load(path)
    except InputError:
        return
    assert data.x.shape == (len(data.y), len(data.encoding.features))
    assert set(data.y) == set(range(len(data.classes)))
