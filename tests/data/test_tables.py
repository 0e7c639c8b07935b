import numpy as np
import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from hybridq.data.cells import as_text, parse_numbers
from hybridq.data.tables import read_table
from hybridq.data.tabular import TableData

CLEAN = "größe,mass,kind\n1.5,1200,été\n-0.25,30.125,fall\n2,4e3,été\n"
VALUES, LABELS = [[1.5, 1200], [-0.25, 30.125], [2, 4000]], ["été", "fall", "été"]
EUROPEAN = CLEAN.replace(",", ";").replace(".", ",")


@pytest.fixture
def read(tmp_path):
    def run(content, **options):
        path = tmp_path / "table.csv"
        path.write_bytes(content if isinstance(content, bytes) else content.encode())
        table = read_table(path, ["kind"], **options)
        return table.numbers(["größe", "mass"]).tolist(), table.labels("kind"), table.notes

    return run


@pytest.mark.parametrize(
    "content",
    [
        CLEAN,
        CLEAN.encode("utf-8-sig"),
        CLEAN.replace(",", "\t").encode("utf-16"),
        CLEAN.replace("\n", "\r\n"),
        CLEAN.replace("\n", "\r"),
        CLEAN.replace(",", " , ").rstrip(),
        CLEAN.replace("\n", ",,\n") + ",,,,\n\n",
        CLEAN.replace("größe,mass,kind", '"GRÖSSE","Mass "," Kind"'),
        CLEAN.replace("1200", '"1,200"').replace("-", "\u2212"),
        CLEAN.replace(",", ";"),
        EUROPEAN,
        EUROPEAN.replace("1200", "1.200"),
        "sep=;\n" + EUROPEAN.replace("1200", "1\u202f200,00"),
        "Survey, by kind\nkind,all\n\n" + CLEAN.replace("\n2", "\n\n,,\n2"),
        "kind,mass,größe\nété,1200,1.5\nfall,30.125,-.25\nÉTÉ ,4000,+2.\n",
    ],
)
def test_a_table_as_spreadsheets_save_it_reads_as_the_clean_one(read, content):
    assert read(content)[:2] == (VALUES, LABELS)


def test_what_is_skipped_or_merged_is_said(read):
    assert read(CLEAN)[2] == []
    notes = read("Survey\n" + CLEAN + "\n3,3,Fall\n")[2]
    assert notes == [
        "skipped what stands above the header, which is row 2",
        "skipped 1 empty row",
        "read the labels 'Fall' as 'fall'",
    ]


@pytest.mark.parametrize(
    ("content", "message"),
    [
        (CLEAN.replace("kind", "kinds"), "no column 'kind' .did you mean 'kinds'.*'mass'"),
        ("Title\n\n" + CLEAN.replace("30.125", ""), "row 5, column 'mass': the cell is empty"),
        (CLEAN.replace("30.125", "heavy"), "row 3, column 'mass': 'heavy' is not a number"),
        (CLEAN.replace("30.125", "nan"), "row 3, column 'mass': 'nan' is not a number"),
        (CLEAN.replace("30.125", "1e999"), "row 3, column 'mass'"),
        (CLEAN.replace("30.125", "2024_01"), "row 3, column 'mass'"),
        (CLEAN.replace(",fall", ""), "row 3, column 'kind': the label is empty"),
        (CLEAN.replace("fall", "#N/A"), "row 3, column 'kind': '#N/A' stands for a missing"),
        (CLEAN.replace("30.125", "30,125"), "row 3: 4 cells, but the header has 3"),
        (CLEAN.replace("größe", "mass"), "two columns are named 'mass'"),
        (CLEAN.replace("fall", '"fall'), "quotation mark"),
        ("größe;mass;kind\n1;1.234;a\n", "row 2, column 'mass': '1.234' could have"),
        ('größe,mass,kind\n1,"1,234",a\n', "row 2, column 'mass': '1,234' could have"),
        (CLEAN.encode("cp1252"), "line 1: this is not utf-8 text"),
        ("größe,mass,kind\n", "no rows below"),
        ("", "is empty"),
        ("kind" + "," * 10_000 + "\n" * 10_000, "the limit is"),
    ],
    ids=lambda value: repr(value)[-30:],
)
def test_faults_are_named_with_their_place(read, content, message):
    with pytest.raises(ValueError, match=message):
        read(content)


def test_options_settle_a_doubt(read):
    assert read(CLEAN.encode("cp1252"), encoding="cp1252")[:2] == (VALUES, LABELS)
    for decimal, value in (("point", 1.234), ("comma", 1234)):
        assert read("größe;mass;kind\n1;1.234;a\n", decimal=decimal)[0] == [[1, value]]


@pytest.mark.parametrize(
    ("cells", "labels"),
    [("1 1.0 10 -2", [1, 1, 10, -2]), ("01 1", ["01", "1"]), ("a A NA", ["a", "A", "NA"])],
)
def test_labels_are_numbers_only_where_nothing_is_lost(read, cells, labels):
    assert read("größe,mass,kind\n" + "".join(f"1,1,{c}\n" for c in cells.split()))[1] == labels


@settings(max_examples=40, deadline=None, derandomize=True)
@given(
    st.lists(st.floats(allow_nan=False, allow_infinity=False), min_size=1), st.sampled_from(".,")
)
def test_every_float_comes_back_exactly(values, mark):
    cells = pd.DataFrame({"x": [repr(value).replace(".", mark) for value in [*values, 0.5]]})
    assert parse_numbers(cells, str, None, None)[:-1, 0].tolist() == values


def test_workbooks(tmp_path):
    path = tmp_path / "book.xlsx"
    frame = pd.DataFrame({"a": [1.234, 5], "b": ["2,5", "1"], "kind": [1, 2]})
    with pd.ExcelWriter(path) as book:
        pd.DataFrame({"notes": ["none"]}).to_excel(book, sheet_name="About")
        frame.to_excel(book, sheet_name="Data", startrow=2, startcol=1, index=False)
        frame[["b"]].to_excel(book, sheet_name="Copy", index=False)
    table = read_table(path, ["kind"])
    assert table.numbers("ab").tolist() == [[1.234, 2.5], [5, 1]] and table.labels("kind") == [1, 2]
    assert list(table.cells.index) == [4, 5]
    with pytest.raises(ValueError, match="sheets 'Data', 'Copy'"):
        read_table(path, ["b"])
    assert not read_table(path, ["b"], sheet="Copy").has("kind")


def test_cells_that_a_spreadsheet_would_run_stay_text():
    assert as_text(["=1+1", "@x", "-1.5", "-2+3", "-"]) == ["'=1+1", "'@x", "-1.5", "'-2+3", "-"]


def test_the_split_uses_every_row_once_and_every_class_everywhere(tmp_path):
    frame = pd.DataFrame({"id": range(43), "x": range(43), "kind": ["a"] * 40 + ["b"] * 3})
    frame.to_csv(path := tmp_path / "t.csv", index=False)
    data = TableData(path=path, target="KIND", drop=["ID"])
    assert (data.features, data.classes, data.target) == (["x"], ["a", "b"], "kind")
    assert data.notes == ["left out the columns 'id'"]
    parts = [data.train[:], data.val[:], data.test[:]]
    assert sorted(np.concatenate([x[:, 0] for x, _ in parts])) == list(range(43))
    assert [y.bincount().tolist() for _, y in parts] == [[28, 1], [6, 1], [6, 1]]

    frame.to_csv(path)
    with pytest.raises(ValueError, match="column 1 has values, from row 2, but no heading"):
        TableData(path=path, target="kind")
    assert TableData(path=path, target="kind", drop=["column 1"]).features == ["id", "x"]
    path.write_text(frame.to_csv(index=False) + "903,903,Total\n")
    with pytest.raises(ValueError, match="row 45, column 'kind': the class 'Total' has fewer"):
        TableData(path=path, target="kind")
