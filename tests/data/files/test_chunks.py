import polars as pl
import pytest

from sapwood.data.files import chunks
from sapwood.data.files.batches import Origin, join_batches
from sapwood.data.files.formats import read_whole
from sapwood.data.files.options import ReadOptions

TABLE = pl.DataFrame({"n": range(200), "note": ['say "hi",\nthen\ngo' if i % 3 else "plain" for i in range(200)]})


def origin():
    return Origin("file", ReadOptions())


@pytest.fixture(autouse=True)
def small_pieces(monkeypatch):
    monkeypatch.setattr(chunks, "CHUNK_BYTES", 300)
    monkeypatch.setattr(chunks, "CHUNK_CELLS", 60)


@pytest.mark.parametrize("form", ["csv", "title", "utf-16", "parquet"])
def test_the_pieces_of_a_file_are_the_file(form, tmp_path):
    path = tmp_path / ("table.parquet" if form == "parquet" else "table.csv")
    if form == "parquet":
        TABLE.write_parquet(path)
    else:
        path.write_text("Notes\n\n" * (form == "title") + TABLE.write_csv(), "utf-16" if form == "utf-16" else "utf-8")
    cut = chunks.cut_file(path, origin())
    assert (len(cut) > 5) == (form != "utf-16")
    joined, whole = join_batches([chunks.read_chunk(chunk, origin()) for chunk in cut]), read_whole(str(path), origin())
    assert pl.DataFrame(joined.columns).equals(pl.DataFrame(whole.columns))


def test_an_error_gives_the_line_in_the_whole_file(tmp_path):
    (path := tmp_path / "table.csv").write_text(text := TABLE.write_csv() + "1,2,3\n")
    with pytest.raises(ValueError, match=f"line {text.count(chr(10))}:"):
        chunks.read_chunk(chunks.cut_file(path, origin())[-1], origin())


@pytest.mark.parametrize("pattern", ["", "*", "**/*.csv*"])
def test_only_tables_are_listed(pattern, tmp_path):
    tables = ["k=1/a.csv", "k=2/b.csv.gz"]
    others = ["_SUCCESS", "k=1/_draft.csv", "k=1/.a.csv.crc"] + ["_temporary/c.csv", "k=1/a.csv.bak"] * (
        len(pattern) < 2
    )
    for name in tables + others:
        (tmp_path / name).parent.mkdir(exist_ok=True)
        (tmp_path / name).write_text("a\n1\n")
    (tmp_path / "k=2/empty.csv").touch()
    assert chunks.list_files(str(tmp_path / pattern)) == [tmp_path / name for name in tables]


def test_folders_that_differ_are_columns(tmp_path):
    for name in "a%2Fb", "__HIVE_DEFAULT_PARTITION__":
        (folder := tmp_path / "run=1" / f"shop={name}").mkdir(parents=True)
        (folder / "0.csv").write_text("n,m\n1,2\n")
    cut = chunks.with_keys([chunks.Chunk(path) for path in chunks.list_files(str(tmp_path))])
    joined = join_batches([chunks.read_chunk(chunk, origin()) for chunk in cut])
    assert pl.DataFrame(joined.columns).rows() == [("1", "2", None), ("1", "2", "a/b")]
