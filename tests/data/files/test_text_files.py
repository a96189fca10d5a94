"""Text files in the shapes that people publish, and what their cells mean."""

from datetime import date, datetime, time
from pathlib import Path

import pytest
from support.commands import invoke, run, run_json

from sapwood import DecisionTreeClassifier, DecisionTreeRegressor

TABLE = {"kind": ["a b", "c", None], "size": [1.5, 2, 30], "y": ["p", "q", "p"]}
SHAPES = {
    "spaces": 'kind size y\n"a b" 1.5 p\nc 2 q\n? 30 p\n',
    "aligned": '  kind   size  y \n  "a b"  1.5   p \n  c      2     q \n  NA     30    p \n',
    "double tabs": 'kind\tsize\ty\n"a b"\t1.5\tp\nc\t\t2\tq\n?\t30\tp\n',
    "blanks between tabs": "A title\nkind\tsize\ty\na b\t1.5\tp\nc\t2\tq\n\t30\tp\n",
    "single quotes": "'kind','size','y'\n'a b',1.5,'p'\n'c',2,'q'\n'?',30,'p'\n",
    "orange": "kind\tsize\ty\nd\tcontinuous\tp q\n\t\tclass\na b\t1.5\tp\nc\t2\tq\n?\t30\tp\n",
    "errors of formulas": "kind,size,y\na b,1.5,p\nc,2,q\n#DIV/0!,30,p\n",
}


@pytest.mark.parametrize("shape", SHAPES)
def test_shapes(read, shape):
    assert read(SHAPES[shape]) == TABLE


@pytest.mark.parametrize("cells", [["full name", "Ann Lee", "Bo Li"], ["word", "'tis", "'em", "it's"]])
def test_one_column_stays_one(read, cells):
    assert read("\n".join(cells)) == {cells[0]: cells[1:]}


@pytest.mark.parametrize("content", ["a,b\nelm,1,2\noak,3,4\n", '"a" "b"\n"elm" 1 2\n"oak" 3 4\n'])
def test_row_names_as_r_writes_them(read, content):
    assert read(content) == {"column_1": ["elm", "oak"], "a": [1, 3], "b": [2, 4]}


def test_a_decimal_comma_without_quotes_is_not_taken_for_row_names(read):
    with pytest.raises(ValueError, match="3 fields"):
        read("name,price\nann,2,50\nbob,5,60\n")


def test_words_are_merged_beside_codes_that_are_not(read):
    with pytest.warns(UserWarning, match="was read as"):
        assert column(read, ["Aa", "aa", "other", "other", "OTHER"]) == ["Aa", "aa", *["other"] * 3]


def test_the_roles_in_a_file_from_orange():
    rows = "".join(f"{i % 2}\t{i % 3}\t{i % 4 + 1}\t{'pq'[i % 2]}\n" for i in range(30))
    Path("a.tab").write_text(f"leak\tx\tw\ty\nd\td\tc\td\nmeta\t\tweight\tclass\n{rows}")
    columns = run_json("fit a.tab -t y")["columns"]
    assert [each["role"] for each in columns] == ["left out: as the file says", "input", "weight", "target"]
    assert columns[1]["read_as"] == "text, 3 categories"


@pytest.mark.parametrize(
    ("text", "encoding"),
    [
        *(
            (text, "cp1252")
            for text in ("£5 note", "5 °C or so", "7 € each", "3 m² ½", "Größe", "élève", "Coruña", "£5 à Köln Größe")
        ),
        ("Łódź Gdańsk Wrocław", "cp1250"),
        ("Москва Казань", "cp1251"),
        ("กรุงเทพมหานคร เชียงใหม่", "cp874"),
    ],
)
@pytest.mark.parametrize("n_rows", [2, 200])
def test_encodings(read, text, encoding, n_rows):
    assert read(("x,y\n" + f"{text},a\n" * n_rows).encode(encoding))["x"] == [text] * n_rows


def column(read, cells, **options):
    return read("x,y\n" + "".join(f'"{cell}",a\n' for cell in cells), **options)["x"]


def short(*ahead):
    return [f"1/31/{(date.today().year + each) % 100:02}" for each in ahead]


def full(*ahead):
    return [datetime(date.today().year + each, 1, 31) for each in ahead]


@pytest.mark.parametrize(
    ("cells", "options", "values"),
    [
        (["$1,000", "$2,370"], {}, [1000, 2370]),
        (["125K", "100K", "70K"], {}, [125_000, 100_000, 70_000]),
        (["$1.2M", "$900K", "$950"], {}, [1_200_000, 900_000, 950]),
        (["12kg", "9kg", "30kg"], {}, [12, 9, 30]),
        (["1 year", "2 years", "3 years"], {}, [1, 2, 3]),
        (["4K", "8K", "1080p"], {}, ["4K", "8K", "1080p"]),
        (["2WD", "4WD"], {}, ["2WD", "4WD"]),
        (["2001-02", "2002-03"], {}, ["2001-02", "2002-03"]),
        (["1B", "2B", "3B"] * 2, {}, ["1B", "2B", "3B"] * 2),
        (["1.5", "-999.0", "-999", "-9.99e2"], {"missing": ["-999"]}, [1.5, None, None, None]),
        (["a", "b", "-999.0", "UNKNOWN"], {"missing": ["-999", "unknown"]}, ["a", "b", None, None]),
        (["EU", "NA", "?"], {"keep_missing": ["NA"]}, ["EU", "NA", None]),
        (["1", "NA"], {"keep_missing": ["NA"]}, [1, None]),
        (["00.00.00", "13.05.59"], {}, [time(0), time(13, 5, 59)]),
        (["31/01/2004 18.00.00"], {}, [datetime(2004, 1, 31, 18)]),
        (["01JAN50", "02MAR1951:10:30:00"], {}, [datetime(1950, 1, 1), datetime(1951, 3, 2, 10, 30)]),
        (["2020-01", "2020-12"], {}, [datetime(2020, 1, 1), datetime(2020, 12, 1)]),
        (["55/01/31", "99/12/01"], {}, [datetime(1955, 1, 31), datetime(1999, 12, 1)]),
        (["24/01/05"], {"date_order": "ymd"}, [datetime(2024, 1, 5)]),
        (["1/31/15", "1/31/1905"], {}, [datetime(1915, 1, 31), datetime(1905, 1, 31)]),
        (short(28), {}, full(-72)),
        (short(-2, -1, 0, 1, 3), {}, full(-2, -1, 0, 1, 3)),
        (short(*range(-99, 1)), {}, full(*range(-99, 1))),
        (short(*range(12)), {"last_year": date.today().year + 20}, full(*range(12))),
    ],
)
def test_columns(read, cells, options, values):
    assert column(read, cells, **options) == values


def test_a_year_that_comes_first(read, monkeypatch):
    monkeypatch.setattr("sapwood.data.files.dates.date", type("Day", (), {"today": lambda: date(2027, 1, 1)}))
    assert column(read, ["24/01/31", "24/02/15"]) == [datetime(2024, 1, 31), datetime(2024, 2, 15)]
    assert column(read, ["31/01/24", "15/02/24"]) == [datetime(2024, 1, 31), datetime(2024, 2, 15)]


@pytest.mark.parametrize(
    ("cells", "words"),
    [
        (["24/01/05", "24/03/17"], "line 2.*--date-order ymd"),
        (["20/01/01", "24/03/01"], "line 2.*--date-order ymd"),
        ([*range(40), "4B"], "'4B', but is a column of numbers"),
        (short(-2, 3, 8), "century"),
        (short(1, 2), "century"),
        (short(*range(12)), "century.*--last-year"),
        ([f"{i} kmpl" for i in range(30)] + [f"{i} km/kg" for i in range(9)], "km/kg.*'kmpl'.*--text"),
    ],
)
def test_doubt_is_refused(read, cells, words):
    with pytest.raises(ValueError, match=words):
        column(read, cells)


@pytest.mark.parametrize(
    ("year", "cell", "day"),
    [
        (1910, "1/31/15", date(1915, 1, 31)),
        (2050, "1/31/55", date(2055, 1, 31)),
        (2020, "24/01/05", date(2024, 1, 5)),
        (2020, "45322", date(2024, 1, 31)),
    ],
)
def test_a_models_dates_tell_the_century_and_the_order(read, year, cell, day):
    model = DecisionTreeRegressor().fit({"x": [date(year, 1, 1), date(year + 5, 1, 1)]}, [0, 1])
    assert column(read, [cell], model=model)[0].date() == day


def test_the_spellings_of_a_category_are_one(read):
    cells = ["North", "north", "NORTH.", "North", "Ｎｏｒｔｈ", "Café", "Cafe\u0301", "no", "No", "no"]
    with pytest.warns(UserWarning, match="'NORTH.' was read as 'North'"):
        assert column(read, cells) == ["North"] * 5 + ["Café"] * 2 + ["no"] * 3
    assert column(read, cells[:3], text=["x"]) == cells[:3]
    model = DecisionTreeClassifier().fit({"x": ["North", "Süd"]}, [0, 1])
    with pytest.warns(UserWarning, match="was read as"):
        assert column(read, ["nORTH", "SU\u0308D.", "West"], model=model) == ["North", "Süd", "West"]


@pytest.mark.parametrize("cells", [["AA", "Aa", "aa", "unknown"], ["AaBb", "Aabb", "aabb"], ["S", "s", "kg"]])
def test_short_codes_stay_apart(read, cells):
    with pytest.warns(UserWarning, match="stay apart"):
        assert column(read, cells) == cells
    model = DecisionTreeClassifier().fit({"x": cells[:2]}, [0, 1])
    assert column(read, cells, model=model) == cells


def test_a_target_word_that_is_taken_for_missing_is_named():
    Path("a.csv").write_text("x,y\n" + "".join(f"{i / 2},{['AS', 'EU', 'NA'][i // 8]}\n" for i in range(24)))
    assert "--keep-missing NA" in run("fit a.csv -t y")
    run("fit a.csv -t y --keep-missing NA -o m")
    assert run_json("evaluate m a.csv")["rows"] == 24


def test_a_file_with_no_header_may_lack_the_target_or_have_a_title():
    rows = [(["small", "big"][i * 7 % 10 > 4], i * 7 % 10, i * 3 % 7, i) for i in range(40)]
    Path("a.data").write_text("".join(":".join(map(str, row)) + "\n" for row in rows))
    run("fit a.data --no-header --separator : -t column_1 -o m")
    for content in "9:1:40\n1:9:41\n", "?:9:1:40\n?:1:9:41\n", "9,1\n1,9\n", "|a note\n9,1\n1,9\n", "column_2\n9\n1\n":
        Path("b.data").write_text(content)
        assert run("predict m b.data").split() == ["prediction", "big", "small"]
    Path("b.data").write_text("9:1:40:5:5\n")
    assert "has 5 columns and no header" in run("predict m b.data", 1)
    Path("b.data").write_text("big.:9:1:40\nSmall.:1:9:41\n")
    found = run_json("evaluate m b.data")
    assert (found["scores"]["accuracy"], "'Small.' was read as 'small'" in found["notes"][0]) == (1, True)


@pytest.mark.parametrize("n_empty", [2, 100_000])
def test_empty_rows_at_the_end_are_no_rows(n_empty):
    DecisionTreeRegressor().fit({"a": [1, 2], "b": [0, 0]}, [1, 2]).save("m")
    Path("a.csv").write_text("a,b\n1,0\n" + ",\n" * n_empty + "2,0\n" + ",\n" * n_empty)
    assert len(invoke("predict m a.csv").stdout.split()) == 1 + n_empty + 2
