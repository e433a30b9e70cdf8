import json
import multiprocessing
import os
import threading

import numpy as np
import polars as pl
import pytest
import xlsxwriter
from saved import COLUMNS, HEADER, ROWS, as_text, columns_of, read, save

import linreg
from linreg import InputError, LinregError, Table
from linreg.limits import MAX_LEVELS, MAX_LINE_BYTES, MAX_TABLE_COLUMNS
from linreg.sources.tables import open_table
from linreg.tables import parquet, pieces, text


@pytest.fixture
def small_pieces(monkeypatch):
    monkeypatch.setattr(pieces, "PIECE_BYTES", 500)
    monkeypatch.setattr(text, "SAMPLE_LINES", 30)
    monkeypatch.setattr(parquet, "CHUNK_CELLS", 12)


def long_table(rows=300):
    return "x,group,y\n" + "".join(f"{i % 17},{'ab'[i % 2]},{i * 7 % 23}\n" for i in range(rows))


@pytest.mark.parametrize("number", range(10))
def test_real_files(reference_data, number):
    case = json.loads((reference_data / "real-fits.json").read_text())[number]
    path = reference_data / "real" / case["file"]
    arguments = {"y": case["target"], "features": case["features"], "missing": "drop"}
    if case["options"]:
        with pytest.raises(InputError, match=" ".join(case["options"])):
            linreg.fit(path, **arguments)
    found = linreg.fit(Table(path, thousands=case["options"][1] if case["options"] else None), **arguments).to_dict()
    assert (found["rows"], found["r2"]) == (case["rows"], pytest.approx(case["r2"], rel=1e-10))
    assert [term["name"] for term in found["terms"]] == [term["name"] for term in case["terms"]]
    for key in "coef", "stderr":
        np.testing.assert_allclose([t[key] for t in found["terms"]], [t[key] for t in case["terms"]], rtol=1e-8)


def test_a_level_may_first_appear_in_the_last_piece(tmp_path, small_pieces):
    path = save(tmp_path, long_table() + "3,A late one,5\n4,A late one,9\n")
    assert len(list(open_table(path, "y").blocks())) > 3
    streamed, whole = linreg.fit(path, "y", cov="HC1"), linreg.fit(pl.read_csv(path), "y", cov="HC1")
    assert streamed.names == whole.names == ("x", "group[a]", "group[b]")
    np.testing.assert_allclose([streamed.coef, streamed.stderr], [whole.coef, whole.stderr], rtol=1e-11)


@pytest.mark.parametrize(
    ("row", "message"),
    [("oops,a,1", "'oops' is not a number"), ("1,A,1", "differs from 'a'"), (",a,1", "missing"), ("1,a", "2 field")],
)
@pytest.mark.parametrize("end", ["\n", "\r\n", "\r"])
def test_a_fault_on_the_last_line_is_found_there(tmp_path, small_pieces, row, message, end):
    content = "Title\n" + long_table().replace("\n5,", "\n\n5,", 1).replace("a", '"a\n"', 1) + row
    with pytest.raises(InputError, match=rf"line 305 of .*{message}"):
        linreg.fit(save(tmp_path, content.replace("\n", end)), "y")


@pytest.mark.parametrize("value", ["2,5", "late"])
def test_a_column_that_starts_empty_is_not_lost(tmp_path, small_pieces, value):
    found = read(tmp_path, "x;y\n" + "NA;1\n" * 400 + f"{value};2\n", categorical=["x"] * (value == "late"))
    assert found["x"][-1] == {"2,5": 2.5, "late": "late"}[value]
    with pytest.raises(InputError, match=r"line 401 .* column 2"):
        read(tmp_path, "1,,2\n" * 400 + "3,4,5\n")


def test_lists_of_files_match_columns_by_name(tmp_path):
    first = save(tmp_path, as_text([HEADER, *ROWS[:3]]), "a[1]*.csv" if os.name == "posix" else "a[1].csv")
    second = save(tmp_path, as_text([[name.upper() for name in HEADER[::-1]], ROWS[3][::-1]], ";"), "b.txt")
    third = tmp_path / "c[1].parquet"
    with third.open("wb") as file:
        pl.DataFrame(COLUMNS)[4:].write_parquet(file)
    empty = save(tmp_path, as_text([HEADER]), "d.csv")
    assert columns_of(open_table(iter([first, second, empty, third]), "price")) == COLUMNS
    with pytest.raises(InputError, match=r"table\.csv has the column 'pool'"):
        linreg.fit([first, save(tmp_path, as_text([[*HEADER, "pool"], [*ROWS[0], "1"]]))], "price")
    with pytest.raises(InputError, match=r"table\.csv has no column 'area'"):
        linreg.fit([first, save(tmp_path, as_text(row[1:] for row in [HEADER, *ROWS]))], "price")


def test_parquet_in_chunks(tmp_path, small_pieces):
    path = tmp_path / "table.parquet"
    pl.DataFrame(COLUMNS).with_columns(pl.col("town").cast(pl.Categorical)).write_parquet(path, row_group_size=5)
    assert columns_of(open_table(path, None)) == COLUMNS
    with pytest.raises(InputError, match="damaged Parquet"):
        read(tmp_path, path.read_bytes()[:-20])
    assert read(tmp_path, "PAR1,y\n1,2\n") == {"PAR1": [1], "y": [2]}


def write_workbook(path, sheets):
    with xlsxwriter.Workbook(path) as book:
        for name, rows in sheets.items():
            sheet = book.add_worksheet(name)
            for i, row in enumerate(rows):
                sheet.write_row(i + 2, 1, row)
    return path


def test_workbooks(tmp_path):
    rows = [["Prices"], [], ["x", "code\nname", "y"], [1 / 3, "NA", 1.234], [1e-12, "ZA", 2], ["2.5", "NA", 1e20]]
    path = write_workbook(tmp_path / "a.xlsx", {"empty": [], "data": rows})
    expected = {"x": [float(f"{1 / 3:.16g}"), 1e-12, 2.5], "y": [1.234, 2, 1e20], "code name": ["NA", "ZA", "NA"]}
    assert columns_of(open_table(path, "y")) == expected
    write_workbook(path, {"notes": [["Read me"]], "data": [*rows, ["oops", "ZA", 1]]})
    with pytest.raises(InputError, match=r"'notes', 'data'.*--sheet"):
        open_table(path, "y")
    with pytest.raises(InputError, match=r"row 9 of .*'oops'"):
        open_table(Table(path, sheet="Data"), "y")
    with pytest.raises(InputError, match="cannot be read as a workbook"):
        read(tmp_path, path.read_bytes()[:300])


def test_decimal_commas_typed_in_a_workbook_leave_its_numbers_alone(tmp_path):
    path = write_workbook(tmp_path / "a.xlsx", {"data": [["x", "y"], ["1,5", 1.234], ["2,25", 2.5]]})
    assert columns_of(open_table(path, "y")) == {"x": [1.5, 2.25], "y": [1.234, 2.5]}


@pytest.mark.skipif(os.name != "posix", reason="needs a named pipe")
def test_a_long_pipe_is_read_once_and_says_so(tmp_path, small_pieces):
    os.mkfifo(pipe := tmp_path / "pipe")
    threading.Thread(target=pipe.write_text, args=[long_table()], daemon=True).start()
    source = open_table(pipe, "y")
    with pytest.raises(InputError, match="second pass"):
        linreg.fit(source, cov="HC3")
    assert linreg.fit(source).rows == 300


def test_limits(tmp_path):
    with pytest.raises(InputError, match="line longer than the limit"):
        read(tmp_path, "a,b\n1," + "2" * MAX_LINE_BYTES)
    with pytest.raises(InputError, match=f"the limit is {MAX_TABLE_COLUMNS:,}"):
        read(tmp_path, "1," * MAX_TABLE_COLUMNS + "1\n")
    with pytest.raises(InputError, match=f"limit of {MAX_LEVELS:,} levels"):
        read(tmp_path, "a,b\n" + "".join(f"n{i // 3},1\n" for i in range(3 * MAX_LEVELS + 1)))


@pytest.mark.parametrize(
    "options",
    [{"separator": "ab"}, {"decimal": ";"}, {"decimal": ",", "thousands": ","}, {"encoding": "nope"}, {"header": -1}],
)
def test_bad_options(options):
    with pytest.raises(InputError):
        Table("a.csv", **options)


def test_a_missing_file(tmp_path):
    with pytest.raises(linreg.FileError, match="cannot read"):
        linreg.fit(tmp_path / "none.csv", "y")


@pytest.mark.skipif(not hasattr(os, "fork"), reason="needs fork")
@pytest.mark.filterwarnings("ignore:.*fork")
def test_a_forked_child_is_told_to_spawn(tmp_path):
    path = save(tmp_path, as_text())
    linreg.fit(path, "price")
    context = multiprocessing.get_context("fork")
    ours, theirs = context.Pipe()

    def child():
        try:
            linreg.fit(path, "price")
        except LinregError as error:
            theirs.send(str(error))

    process = context.Process(target=child, daemon=True)
    process.start()
    assert ours.poll(20)
    assert "spawn" in ours.recv()
    process.join()
