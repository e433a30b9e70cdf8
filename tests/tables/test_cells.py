import pytest
from saved import COLUMNS, HEADER, ROWS, as_text, columns_of, read, save

from linreg import InputError, LinregWarning, Table
from linreg.sources.tables import open_table, read_numbers

CLEAN = as_text()


def column(cells):
    return "x;y\n" + "".join(f"{cell};{i * i}\n" for i, cell in enumerate(cells))


@pytest.mark.parametrize(
    ("cells", "options", "expected"),
    [
        (["1.234", "0.500"], {}, [1.234, 0.5]),
        (["1,234", "0,5"], {}, [1.234, 0.5]),
        (["1,234.5", "2,000", "7"], {}, [1234.5, 2000, 7]),
        (["1.234,5", "2.000", "7"], {}, [1234.5, 2000, 7]),
        (["1,234,567", "12,34,567", "2,000"], {}, [1234567, 1234567, 2000]),
        (["1\u00a0234,5", "1 000", "1'000"], {}, [1234.5, 1000, 1000]),
        (["−1.5", "+2", "1e3", "1.5E-2", ".5", "3."], {}, [-1.5, 2, 1000, 0.015, 0.5, 3]),
        (["1,5e2", "-0,25"], {}, [150, -0.25]),
        (["TRUE", "false", "NA"], {}, [1, 0, None]),
        (["1", "", "NA", "n/a", "?", "NaN", "null", "#N/A", ".", " - "], {}, [1] + [None] * 9),
        (["1,234", "12"], {"thousands": ","}, [1234, 12]),
        (["1,234", "12"], {"decimal": ","}, [1.234, 12]),
        (["1.234", "0,5"], {"thousands": "."}, [1234, 0.5]),
        (["0.1234567890123456789", "1e-310"], {}, [0.1234567890123456789, 1e-310]),
    ],
)
def test_spellings_of_numbers(tmp_path, cells, options, expected):
    assert read(tmp_path, column(cells), **options)["x"] == expected


@pytest.mark.parametrize(
    ("cells", "message"),
    [
        (["12", "1,234"], r"line 3 .*'x': '1,234' could be 1234 or 1\.234.*--thousands ,"),
        (["850", "1.234"], r"line 3 .*could be 1234 or 1\.234.*--thousands \."),
        (["1,5", "1.234"], r"line 3 .*could be 1234 or 1\.234.*--thousands \."),
        (["1.5", "2.25", "3,5"], r"line 4 .*does not fit the decimal mark"),
        (["1", "2", "about 3"], r"line 4 .*'about 3' is not a number"),
        (["1", "2", "#DIV/0!"], "not a number"),
        (["1", "2", "TRUE"], "not a number"),
        (["1", "2", "1 23"], "not a number"),
        (["1", "two", "two", "two"], "line 3 .*not a number"),
        (["$12", "$15.50", "$12"], r"line 2 .*'\$12' is a number with a unit"),
        (["12 kg", "15 kg", "12 kg"], "with a unit"),
        (["5%", "10%", "5%"], "with a unit"),
        (["2024-01-05", "2024-01-06", "2024-01-05"], r"line 2 .*is a date.*--ignore"),
        (["5/1/24 10:00", "6/1/24 10:00", "5/1/24 10:00"], "is a date"),
        (["5 Jan 2024", "6 Jan 2024", "5 Jan 2024"], "is a date"),
        (["Jan-23", "Feb-23", "Jan-23"], "is a date"),
        (["1-Jan", "2-Jan", "1-Jan"], "is a date"),
        (["ann", "bob", "cy", "dee"], "'x' looks like an identifier"),
        (["North", "South", "north"], r"line 4 .*'north' differs from 'North'"),
    ],
)
def test_ambiguous_cells_are_refused_only_if_used(tmp_path, cells, message):
    with pytest.raises(InputError, match=message):
        read(tmp_path, column(cells))
    assert list(read(tmp_path, column(cells), ignore="x")) == ["y"]


def test_a_point_is_ambiguous_beside_decimal_commas_of_other_columns_and_files(tmp_path):
    with pytest.raises(InputError, match=r"'25\.461' could be 25461"):
        read(tmp_path, "x;y\n1,5;25.461\n2;28.972\n")
    files = [save(tmp_path, "x;y\n1,5;7\n2;9\n", "a.csv"), save(tmp_path, "x;y\n3;25.461\n", "b.csv")]
    with pytest.raises(InputError, match=r"line 2 of .*b\.csv.* could be 25461"):
        columns_of(open_table(files, "y"))


def test_points_that_may_group_thousands_in_a_comma_separated_file(tmp_path):
    assert read(tmp_path, "x,y\n1.234,1\n2.500,2\n")["x"] == [1.234, 2.5]
    with pytest.raises(InputError, match=r"'1\.200' could be 1200"):
        read(tmp_path, "x,y\n850,1\n1.200,2\n")


def test_an_unnamed_last_column_is_no_default_target(tmp_path):
    with pytest.raises(InputError, match="has no name"):
        read(tmp_path, "a,b,\n1,5,10\n2,3,20\n3,8,31\n")


def test_declared_categories_are_taken_as_they_are(tmp_path):
    assert read(tmp_path, column(["Aa", "AA", "aa"]), categorical="x")["x"] == ["Aa", "AA", "aa"]
    found = read(tmp_path, column(["1", "1.0", " 2.50", "NA", "007", "9007199254740993"]), categorical="X")
    assert found["x"] == ["1", "1", "2.5", None, "007", "9007199254740993"]


def test_na_is_a_label_unless_r_left_it_unquoted(tmp_path):
    assert read(tmp_path, column(["NA", "ZA", "BW", "NA", ""]))["x"] == ["NA", "ZA", "BW", "NA", None]
    assert read(tmp_path, column(["#N/A", "ZA", "ZA"]))["x"] == [None, "ZA", "ZA"]
    assert read(tmp_path, '"x","y"\n"NA",1\n"ZA",2\n"ZA",4\n')["x"] == ["NA", "ZA", "ZA"]
    assert read(tmp_path, '"x","y"\nNA,1\n"ZA",2\n"ZA",4\n')["x"] == [None, "ZA", "ZA"]


def test_ordinary_labels_with_digits_are_categories(tmp_path):
    for labels in ["Q1", "Q2"], ["1st", "2nd", "3rd"], ["18-25", "26-40"], ["Zone 1", "Zone 2"]:
        assert read(tmp_path, column(labels * 2))["x"] == labels * 2


def test_a_numeric_identifier_must_be_asked_for(tmp_path):
    text = as_text([[str(i or "Customer ID"), *row] for i, row in enumerate([HEADER, *ROWS])])
    with pytest.raises(InputError, match=r"'Customer ID' .* looks like an identifier"):
        read(tmp_path, text)
    assert read(tmp_path, text, features=["customer id"])["Customer ID"] == list(range(1, 9))


@pytest.mark.parametrize(
    "text",
    [
        CLEAN + "992,135,Total,9962.5\n",
        CLEAN + "992,135,,9962.5\n",
        CLEAN + ",,,9962.5\n",
        CLEAN + ",,Grand total:,7\n",
        CLEAN + "Total,135,,9962.5\n",
        CLEAN + "124,16.875,Average,1245.31\n",
        CLEAN + "320.5,63,Dorchester Total,2891.25\n",
        CLEAN + "992,135,Total,9962.5\n,,Source: city,\n",
        CLEAN + "992,135,,9962.5\n8,8,,8\n",
        CLEAN + "124,16.875,Mean,1245.31\n48.6,13,SD,541\n",
        CLEAN + "992,135,Subtotal,9962.5\n" + as_text(ROWS * 2),
        CLEAN + "992,135,Total,9962.5\n" + as_text(ROWS) + "992,135,Total,9962.5\n1984,270,Total,19925\n",
        CLEAN.replace("price\n", "price\n992,135,All towns,9962.5\n"),
    ],
)
def test_totals_are_refused(tmp_path, text):
    with pytest.raises(InputError, match=r"line (10|2) .* row of totals"):
        read(tmp_path, text, features=["area", "age"])


def test_rows_that_only_resemble_totals_are_data(tmp_path):
    assert read(tmp_path, "a,b\n1,1\n2,2\n3,3\n")["a"] == [1, 2, 3]
    assert read(tmp_path, CLEAN.replace("Dorchester", "Total"))["price"] == COLUMNS["price"]
    assert len(read(tmp_path, CLEAN + "70,9,Average,650\n")["price"]) == 9


@pytest.mark.parametrize(
    "text",
    [
        "t,a,y\nwinter,0,31\nall-season,1,40\nsummer,0,35\nwinter,1,28\nall-season,0,44\nsummer,0,37\n",
        "t,a,y\nShell,1,2\nBP,2,5\nTotal,4,4\nEni,3,7\nExxon,9,8\nChevron,4,1\n",
        "a,y\n1,0\n2,1\n1,3\n1,3\n5,0\n1,1\n1,2\n1,1\n1,1\n1,2\n0,1\n1,0\n",
        CLEAN.replace("Dorchester", "Subtotal"),
    ],
)
def test_a_word_or_one_chance_sum_is_no_total(tmp_path, text):
    assert len(read(tmp_path, text, features=["area" if "area" in text else "a"]).popitem()[1]) == text.count("\n") - 1


def test_a_late_point_among_semicolons_is_ambiguous(tmp_path):
    with pytest.raises(InputError, match=r"line 3002 .*'1\.200' could be 1200"):
        read(tmp_path, column(["850"] * 3000 + ["1.200"]))


def test_read_numbers(tmp_path):
    path = save(tmp_path, ",id,b,\n" + "".join(f"r{i},{i},{i}.5,\n" for i in range(6)))
    with pytest.warns(LinregWarning, match="unnamed: 'column 1'"):
        assert read_numbers(path).tolist() == [[i, i + 0.5] for i in range(6)]
    with pytest.raises(InputError, match=r"line 2 .*'town': 'Fenway' is not a number"):
        read_numbers(save(tmp_path, CLEAN))
    assert read_numbers(Table(save(tmp_path, CLEAN), ignore="town")).shape == (8, 3)
