"""Each row knows where the user finds it. In these tables, the feature is that very number."""

import numpy as np
import openpyxl
import pytest

from functional_nn.data import load

CSV = 'A title\n\nline,note,class\n4,u,a\n5,"two\nlines",b\n,,\n8,u,\n\n10,v,a\n11,u,b\n12,v,a\n'
ARFF = "@relation r\n@attribute line real\n@attribute c {a,b}\n@data\n5,a\n% no\n\n8,?\n9,b\n10,a\n"
LIBSVM = "# no\n1 1:2\n\n0 1:4\n1 1:5 # so\n0 1:6\n"


@pytest.mark.parametrize(
    ("content", "lines"), [(CSV, [4, 5, 10, 11, 12]), (ARFF, [5, 9, 10]), (LIBSVM, [2, 4, 5, 6])]
)
def test_rows_have_their_lines_in_the_file(write, content, lines):
    data = load(write(content), keep=[1])
    assert data.lines.tolist() == lines == (data.x @ np.eye(data.x.shape[1])[0]).tolist()
    assert load(write(content), keep=[1], skip_rows=lines[:1]).lines.tolist() == lines[1:]


def test_rows_have_their_numbers_in_the_sheet(tmp_path):
    book = openpyxl.Workbook()
    rows = {3: ("line", "class"), 4: (4, "a"), 6: (6, None), 7: (7, "b"), 9: (9, "a")}
    for number, (line, label) in rows.items():
        book.active[f"B{number}"], book.active[f"C{number}"] = line, label
    book.save(tmp_path / "t.xlsx")
    assert load(tmp_path / "t.xlsx", keep=["line"]).lines.tolist() == [4, 7, 9]


def test_arrays_count_from_1_and_test_rows_keep_their_own_lines(write):
    training = load(([[1], [2], [3], [4]], ["a", None, "b", "a"]))
    test = write("x1,y\n\n3,a\n4,\n5,b\n")
    for given in (test, load(test, keep=["x1"])):
        data = load(training, test=given)
        assert data.lines.tolist() == data.x[:, 0].tolist() == [1, 3, 4, 3, 5]
        assert data.training_part().lines.tolist() == [1, 3, 4]
