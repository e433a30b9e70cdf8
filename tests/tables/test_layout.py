import gzip

import pytest
from saved import COLUMNS, HEADER, ROWS, as_text, read

from linreg import InputError

CLEAN = as_text()
TABLE = [HEADER, *ROWS]


def quoted(cell):
    return f'"{cell}"'


def quoted_if_spaced(cell):
    return quoted(cell) if " " in cell else cell


SAME = {
    "semicolons": as_text(separator=";"),
    "Markdown": "".join(f"| {' | '.join(row)} |\n" for row in [HEADER, [":---"] * 4, *ROWS]),
    "a rule below the header": as_text(separator=" | ").replace("price\n", "price\n-----+-----\n"),
    "indexes that pandas saved twice": "Unnamed: 0.1,Unnamed: 0," + CLEAN.replace("\n", "\n7,7,")[:-4],
    "fenced": f"```csv\n{CLEAN}```\n",
    "tabs": as_text(separator="\t"),
    "bars": as_text(separator="|"),
    "space after the comma": as_text(separator=", "),
    "space before a quote": as_text(separator=", ", cell=quoted),
    "padded": as_text(cell=lambda cell: f" {cell}  "),
    "aligned": as_text(separator=" ", cell=lambda cell: quoted_if_spaced(cell).rjust(13)),
    "aligned with tabs": as_text(separator="\t\t ", cell=quoted_if_spaced),
    "commented header": "# " + as_text(separator=" ", cell=quoted_if_spaced),
    "decimal commas": as_text(separator=";").replace(".", ","),
    "quoted decimal commas": as_text(cell=lambda cell: quoted(cell.replace(".", ","))),
    "aligned decimal commas": as_text(separator="  ", cell=quoted_if_spaced).replace(".", ","),
    "byte-order mark": "\ufeff" + as_text(cell=quoted),
    "CRLF": as_text(end="\r\n"),
    "CR": as_text(end="\r"),
    "CRCRLF": as_text(end="\r\r\n"),
    "mixed line ends": CLEAN.replace("\n", "\r\n", 2).replace("0\n", "0\r", 1),
    "no last line end": CLEAN.rstrip(),
    "gzip": gzip.compress(CLEAN.encode()),
    "title": "Sales, by town\n\n" + CLEAN,
    "padded title": "Sales,,,\n,,,\n" + CLEAN,
    "title of four words": "Sales of the year\n" + as_text(separator="\t"),
    "export details": "Exported,2024-01-01\nRows,8\nBy,Sam\n" + CLEAN,
    "counts above": "8,3,,\n" + CLEAN,
    "group names above": "house,house,place,sale\n" + CLEAN,
    "separator hint": "sep=:\n" + as_text(separator=":"),
    "empty rows": CLEAN.replace("990\n", "990\n\n   \n,,,\n") + ",,,\n\n",
    "empty columns": as_text([["", *row[:2], "", *row[2:], ""] for row in TABLE]),
    "separator after the data only": as_text([HEADER] + [[*row, ""] for row in ROWS]),
    "named empty column": as_text([[*HEADER, "notes"]] + [[*row, ""] for row in ROWS]),
    "unnamed index": as_text([[str(i or ""), *row] for i, row in enumerate(TABLE)]),
    "pandas' name for it": as_text([[str(i or "Unnamed: 0"), *row] for i, row in enumerate(TABLE)]),
    "R's row names": as_text([HEADER] + [[str(i), *row] for i, row in enumerate(ROWS, 1)], " ", cell=quoted),
}


@pytest.mark.parametrize("form", SAME)
def test_saved_forms_give_the_clean_table(tmp_path, form):
    assert read(tmp_path, SAME[form]) == COLUMNS


@pytest.mark.parametrize("title", ["", "Sales\n", "# made by hand, on a Monday\n"])
@pytest.mark.parametrize("separator", [",", ";", "\t", "   "])
def test_without_a_header_no_row_is_lost(tmp_path, title, separator):
    found = read(tmp_path, title + as_text(ROWS, separator, cell=quoted_if_spaced))
    assert found == {f"x{j}": values for j, values in enumerate(COLUMNS.values())}


def test_an_incomplete_first_row_is_data(tmp_path):
    assert read(tmp_path, "NA,,1\n2,3,4\n5,6,8\n") == {"x0": [None, 2, 5], "x1": [None, 3, 6], "x2": [1, 4, 8]}


def test_named_figures_above_two_columns_are_a_title(tmp_path):
    assert read(tmp_path, "Year,2023\nSamples,5\n\nx,y\n1,3\n2,7\n4,8\n") == {"x": [1, 2, 4], "y": [3, 7, 8]}


def test_one_column(tmp_path):
    assert read(tmp_path, "floor area\n1.5\n2\n") == {"floor area": [1.5, 2]}


def test_pandas_numbered_header(tmp_path):
    assert read(tmp_path, ",0,1\n0,1.5,2\n1,3,4.5\n") == {"0": [1.5, 3], "1": [2, 4.5]}


def test_options_settle_the_header(tmp_path):
    text = "2019,2020\n1,2\n3,5\n"
    assert read(tmp_path, text, header=1) == {"2019": [1, 3], "2020": [2, 5]}
    assert read(tmp_path, text, header=0) == {"x0": [2019, 1, 3], "x1": [2020, 2, 5]}
    assert read(tmp_path, "a,b,c,d\n" + CLEAN, header=2) == COLUMNS


@pytest.mark.parametrize("encoding", ["utf-16", "cp1252"])
def test_other_encodings_are_named_not_guessed(tmp_path, encoding):
    content = CLEAN.replace("Fenway", "Fénway").encode(encoding)
    with pytest.raises(InputError, match=r"line \d .* not UTF-8.*--encoding"):
        read(tmp_path, content)
    assert read(tmp_path, content, encoding=encoding)["town"][0] == "Fénway"


def test_quotes_in_text(tmp_path):
    text = 'pipe,y\n5" wide,1\n"a ""b"", c",2\n"two\nlines",3\n5" wide,4\n'
    assert read(tmp_path, text, categorical="pipe")["pipe"] == ['5" wide', 'a "b", c', "two\nlines", '5" wide']


REFUSED = [
    (CLEAN.replace("95,22", "95,5,22"), r"line 6 .* 5 field"),
    (CLEAN.replace("95,22", "22"), r"line 6 .* 3 field"),
    (CLEAN[:-7], r"line 9 .* 3 field"),
    (CLEAN + "Source: the town hall\n", r"line 10 .* delete it if it is a note"),
    (as_text(separator=" "), r"line 3 .* put quotes around"),
    (CLEAN.replace("480.5", '"480.5'), r"quote .* line 9 .* never closed"),
    (CLEAN.replace("8,Dorchester", '8,"').replace("15,Dorchester", '15,"'), r"quote near line 5 .* runs on"),
    (CLEAN.replace("price\n", "price\nm2,years,,USD\n"), r"line 2 .*'area'.* units.*--header 2"),
    (CLEAN + CLEAN, r"line 10 .* repeats the header"),
    ("place,2000,2005,2010\na,1,2,4\nb,2,5,3\na,3,3,1\n", r"line 1 .* names or data.*--header 1"),
    ("0,1,2\n1.5,2.5,3\n4,5.5,6\n", r"line 1 .* names or data"),
    ("1.5,oops,3,9\n1,2,3,4\n4,5,6,1\n7,8,9,2\n", r"line 1 .* names or data"),
    ("floor area  sale price\n1  2\n3  4\n5  7\n", r"line 1 .* quote names"),
    ("a,a,y\n1,2,3\n4,5,7\n", r"'a' is the name of more than one column"),
    ("", "is empty"),
    ("a,b\n", "no rows"),
    (gzip.compress(CLEAN.encode())[:-12], "damaged gzip"),
    (b"\x28\xb5\x2f\xfd\0\0", "not by gzip"),
]


@pytest.mark.parametrize(("content", "message"), REFUSED, ids=[message for _, message in REFUSED])
def test_faults_are_named(tmp_path, content, message):
    with pytest.raises(InputError, match=message):
        read(tmp_path, content)
