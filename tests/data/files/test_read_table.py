import bz2
import csv
import gzip
import io
import json
import lzma
import random
import zipfile
from datetime import UTC, date, datetime, time, timedelta

import pandas as pd
import polars as pl
import pytest
import xlsxwriter
from xopen import xopen

from sapwood import DecisionTreeRegressor, RandomForestRegressor, read_table

CLEAN = (
    "zip,day,price,city,ok\n00501,2024-01-15,1.5,São Paulo,true\n10001,2024-02-03,-1234.25,Zürich,false\n00502,,,,\n"
)
VALUES = {
    "zip": ["00501", "10001", "00502"],
    "day": [datetime(2024, 1, 15), datetime(2024, 2, 3), None],
    "price": [1.5, -1234.25, None],
    "city": ["São Paulo", "Zürich", None],
    "ok": [True, False, None],
}


def dated(first, second):
    return CLEAN.replace("2024-01-15", first).replace("2024-02-03", second)


def zipped(content):
    with zipfile.ZipFile(file := io.BytesIO(), "w", zipfile.ZIP_DEFLATED) as archive:
        archive.writestr("data.csv", content)
    return file.getvalue()


def workbook(rows, far=False):
    with xlsxwriter.Workbook(file := io.BytesIO(), {"default_date_format": "dd/mm/yy"}) as book:
        sheet = book.add_worksheet()
        for number, row in enumerate(rows):
            sheet.write_row(number, 0, row)
        if far:
            sheet.write("XFD1048576", 1)
    return file.getvalue()


def parquet(columns):
    pl.DataFrame(columns).write_parquet(file := io.BytesIO())
    return file.getvalue()


ROWS = list(zip(*VALUES.values(), strict=True))
SAVED = {
    "clean": CLEAN,
    "german": CLEAN.replace(",", ";").replace("1.5", "1,5").replace("1234.25", "1.234,25"),
    "tabs": CLEAN.replace(",", "\t"),
    "spaces": CLEAN.replace(",", " , "),
    "title": "Sales, 2024\n\n" + CLEAN,
    "padded title": "Sales,,,,\n,,,,\n" + CLEAN,
    "empty rows": CLEAN.replace("true\n", "true\n\n,,,,\n  \n"),
    "missing words": CLEAN.replace(",,,,", ",NA,?,N/A,null"),
    "line ends": CLEAN.replace("\n", "\r\n", 1).replace("true\n", "true\r").rstrip(),
    "trailing separator": CLEAN.replace("\n", ",\n"),
    "accounts": CLEAN.replace("1.5", "$1.50").replace("-1234.25", '"($1,234.25)"'),
    "day first": dated("15/01/2024", "03/02/2024"),
    "month first": dated("1/15/24", "2/3/24"),
    "month names": dated("15 Jan 2024", '"February 3rd, 2024"'),
    **{name: CLEAN.encode(name) for name in ("utf-8-sig", "utf-16", "utf-16-be", "cp1252")},
    **{module.__name__: module.compress(CLEAN.encode()) for module in (gzip, bz2, lzma)},
    "zip": zipped(CLEAN),
    "excel": workbook([["Sales"], [], list(VALUES), *ROWS]),
    "parquet": parquet(VALUES),
    "packed parquet": gzip.compress(parquet(VALUES)),
    "json lines": "\n".join(json.dumps(dict(zip(VALUES, row, strict=True)), default=str) for row in ROWS),
    "arff": "% note\n@relation r\n@attribute zip string\n@attribute day date 'yyyy-MM-dd'\n@attribute price real\n"
    "@attribute city {'São Paulo',Zürich}\n@attribute ok {true,false}\n@data\n"
    "00501,2024-01-15,1.5,'São Paulo',true\n10001,2024-02-03,-1234.25,Zürich,false\n00502,?,?,?,?\n",
}


@pytest.mark.parametrize("name", SAVED)
def test_files_as_people_save_them(read, name):
    assert read(SAVED[name]) == VALUES


REFUSED = {
    "line 5: column 'x' has 'abc'.*--missing": 'x,y\n1,"a\nb"\n\nabc,c\n3,d\n',
    "row 4: column 'x' has 'abc'": workbook([["x"], [1], [2], ["abc"]]),
    "line 2.*2024-02-01 or 2024-01-02.*--date-order": "x,y\n01/02/2024,a\n03/04/2024,b\n",
    "line 2.*--decimal": 'x,y\n"1,234",a\n7,b\n',
    "line 3.*--decimal": "x;y\n7;a\n1.234;b\n",
    "line 3.*3 fields": "x,y\n1,2\n3,4,5\n6,7\n",
    "line 3.*2 fields, but the header has 3": "x,y,z\n1,2,3\n4,5",
    "line 2.*2 fields": "x\n1,5\n2,5\n",
    "line 22.*percentages": "x,y\n" + "5%,a\n" * 20 + "0.07,b\n",
    "line 2.*3 fields": "x,y,\na,1,5,\nb,2,5,\n",
    "line 2.*quote": 'x,y\n1,"a\n2,b\n',
    "line 4.*totals": "x,y\na,1\nb,2\nTotal,3\n",
    "more than one column named 'x'": "x,x\n1,2\n",
    "is empty": "",
    "not a readable compressed": gzip.compress(CLEAN.encode())[:-12],
    "not a readable Parquet": parquet(VALUES)[:-12],
    "line 2.*JSON": '{"x": 1}\n{"x": \n',
    "line 5.*ARFF": "@relation r\n@attribute x {a}\n@data\na\nb\n",
    "line 2.*limit": "x,y\n1," + "a" * (2**20 + 1),
    "limit is 100,000": ",".join(["a"] * 100_001) + "\n",
    "XFD1048576.*limit": workbook([["x"]], far=True),
    "unpacks to over": gzip.compress(b"1,2\n" * 2**18) * 300,
}


@pytest.mark.parametrize("words", REFUSED)
def test_messages_name_the_cause(read, words):
    with pytest.raises(ValueError, match=words):
        read(REFUSED[words])


@pytest.mark.parametrize(
    ("cells", "options", "values"),
    [
        (["2", "3", "4", "more", "more"], {}, ["2", "3", "4", "more", "more"]),
        (["1", "2", "abc"], {"missing": ["abc"]}, [1, 2, None]),
        (["1", "-999"], {"missing": ["-999"]}, [1, None]),
        (["1", "2"], {"text": ["X"]}, ["1", "2"]),
        (["None", "Some"], {}, ["None", "Some"]),
        (["1,234", "7"], {"decimal": "."}, [1234, 7]),
        (["1,234", "2,5"], {}, [1.234, 2.5]),
        (["1:30 PM", "12:05:01 am", "14:30"], {}, [time(13, 30), time(0, 5, 1), time(14, 30)]),
        (
            ["36:00:00", "1 day, 1:00:00", "-1 days +23:00:00", "2 days"],
            {},
            [timedelta(hours=n) for n in (36, 25, -1, 48)],
        ),
        (["5%", "0", "NA", *["7%"] * 20], {}, [5, 0, None, *[7] * 20]),
        (["1.2.10", "1.3.11"], {}, ["1.2.10", "1.3.11"]),
        (["9007199254740993", "NA"], {}, [9007199254740993, None]),
        (["01/02/2024 1:05 PM"], {"date_order": "mdy"}, [datetime(2024, 1, 2, 13, 5)]),
        (["2024-01-02T03:04:05.5+01:30"], {}, [datetime(2024, 1, 2, 1, 34, 5, 500000, UTC)]),
    ],
)
def test_columns(read, cells, options, values):
    assert read("x\ty\n" + "".join(f"{cell}\ta\n" for cell in cells), **options)["x"] == values


@pytest.mark.parametrize(
    ("content", "names"),
    [
        ("a,b,\nx,y,z\np,q,r\n", ["a", "b", "column_3"]),
        ("a,b,\nx,1,2\np,3,4\n", ["a", "b", "column_3"]),
        ("Report\nname,2020,2021\nx,1,2\ny,3,4\n", ["name", "2020", "2021"]),
        ("Saved,2024-01-01,\na,b,c\nx,y,z\np,q,r\n", ["a", "b", "c"]),
        (workbook([["Sales"], ["As of", "May"], [], [*"abcd", 2020], [1] * 5, [2] * 5]), [*"abcd", "2020"]),
    ],
    ids=range(5),
)
def test_a_header_is_told_from_a_title_and_from_data(read, content, names):
    assert {name: len(values) for name, values in read(content).items()} == dict.fromkeys(names, 2)


def test_a_period_in_parquet_keeps_its_order(read):
    content = pd.DataFrame({"month": pd.period_range("1970-02", periods=2, freq="M")}).to_parquet()
    assert read(content) == {"month": [1, 2]}


def test_a_model_with_durations_and_empty_text(read):
    X = pd.DataFrame({"span": pd.to_timedelta([1.5, 90_000], "s"), "word": ["", "a"]})
    model = DecisionTreeRegressor().fit(X[["word", "span"]], [0, 1])
    assert read(X.to_csv(), model=model) == X.to_dict("list")
    assert read(X.assign(word=["", None]).to_parquet(), model=model)["word"] == ["", None]
    with pytest.raises(ValueError, match="column of durations, such as"):
        read("span,word\n0.5,a\n", model=model)


def test_zstandard(tmp_path):
    with xopen(tmp_path / "a.csv.zst", "wb", threads=0) as file:
        file.write(CLEAN.encode())
    assert dict(read_table(tmp_path / "a.csv.zst").items()) == VALUES


@pytest.mark.parametrize("encoding", ["utf-8", "utf-16"])
def test_blocks_end_anywhere_and_lines_are_counted(read, monkeypatch, encoding):
    monkeypatch.setattr("sapwood.data.files.text.FIRST_BLOCK_BYTES", 300)
    monkeypatch.setattr("sapwood.data.files.text.BLOCK_BYTES", 101)
    words = random.Random(0).choices(["a", "é,b", 'say "x"', "two\nlines", None], [30, 5, 5, 1, 5], k=400)
    csv.writer(text := io.StringIO()).writerows([("n", "word"), *enumerate(words)])
    assert read(text.getvalue().encode(encoding)) == {"n": list(range(400)), "word": words}
    line = text.getvalue().partition("\n390,")[0].count("\n") + 2
    for fault in "\nabc,", "\n390,1,2":
        with pytest.raises(ValueError, match=f"line {line}:"):
            read(text.getvalue().replace("\n390,", fault).encode(encoding))


def test_the_model_decides_how_a_row_is_read(read):
    X = {"code": ["7", "x"], "land": ["NA", " DE"], "word": ["crème", "é"], "day": [date(2024, 1, 1), None]}
    model = RandomForestRegressor(20, max_features=1, bootstrap=False, random_state=0).fit(X, [0, 1])  # tests them all
    found = read("DAY,word,Land,code\n,é,NA,7\n,é,DE,7\n".encode("cp1252"), model=model)
    assert found == {"code": ["7", "7"], "land": ["NA", " DE"], "word": ["é", "é"], "day": [None, None]}


def test_a_table_anywhere_in_a_workbook_with_numbers_as_text(read):
    with xlsxwriter.Workbook(file := io.BytesIO()) as book:
        book.add_worksheet().write("A1", "Notes")
        sheet = book.add_worksheet()
        for number, row in enumerate([["a", "b", "c"], ["1.200", "2,5", 1.234], ["3", "1", 2]]):
            sheet.write_row(number + 2, 1, row)
    with pytest.raises(ValueError, match=r"row 4: column 'a'.*--decimal"):
        read(file.getvalue())
    assert read(file.getvalue(), decimal=",") == {"a": [1200, 3], "b": [2.5, 1], "c": [1.234, 2]}
