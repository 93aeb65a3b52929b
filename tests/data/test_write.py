import csv
import os

import polars as pl
import pytest

from acgl.data.write import TableWriter, check_table_path, write_table
from acgl.errors import AcglError
from acgl.runtime.paths import atomic_path, cache_folder

TEXTS = ["=1+1", "+cmd", "-x", "@SUM(A1)", "\tx", " =1", "-1", "+2.5e3", "<b>x</b>", "007", "a=b"]


def test_csv_escapes_only_text_that_a_spreadsheet_would_run(tmp_path):
    write_table(pl.DataFrame({"=id": TEXTS, "-1": -1.5}), tmp_path / "out.csv")
    header, *rows = csv.reader((tmp_path / "out.csv").read_text().splitlines())
    assert header == ["'=id", "-1"]
    assert rows == [[("'" if index < 6 else "") + text, "-1.5"] for index, text in enumerate(TEXTS)]


def test_parquet_keeps_text_exactly(tmp_path):
    frame = pl.DataFrame({"=id": [*TEXTS, None]})
    write_table(frame, tmp_path / "new" / "out.PARQUET")
    assert pl.read_parquet(tmp_path / "new" / "out.PARQUET").equals(frame)


@pytest.mark.parametrize(("name", "read"), [("out.csv", pl.read_csv), ("out.parquet", pl.read_parquet)])
def test_appended_pieces_make_one_table_that_appears_at_the_end(tmp_path, name, read):
    frame = pl.DataFrame({"id": ["a", "b", "c"], "value": [1.5, None, 2.5]})
    with TableWriter.at(tmp_path / name) as writer:
        for piece in [frame[:0], frame[:1], frame[1:]]:
            writer.append(piece)
        assert not (tmp_path / name).exists()
    assert read(tmp_path / name).equals(frame)


@pytest.mark.parametrize("name", ["out.csv", "out.parquet"])
def test_a_failed_write_leaves_the_earlier_file_and_nothing_else(tmp_path, name):
    (tmp_path / name).write_text("earlier")
    with pytest.raises(KeyboardInterrupt), TableWriter.at(tmp_path / name) as writer:
        writer.append(pl.DataFrame({"a": [1]}))
        raise KeyboardInterrupt
    assert [path.read_text() for path in tmp_path.iterdir()] == ["earlier"]


@pytest.mark.parametrize("name", ["out.xlsx", "out", "folder.csv", "file/out.csv"])
def test_a_path_that_cannot_take_a_table_is_refused(tmp_path, name):
    (tmp_path / "folder.csv").mkdir()
    (tmp_path / "file").touch()
    with pytest.raises(AcglError, match=name):
        check_table_path(name)


@pytest.mark.skipif(os.name != "posix", reason="needs a umask")
def test_permissions_follow_the_umask(tmp_path):
    earlier = os.umask(0o002)
    try:
        with atomic_path(tmp_path / "shared") as temporary:
            temporary.write_text("x")
    finally:
        os.umask(earlier)
    assert (tmp_path / "shared").stat().st_mode & 0o777 == 0o664


def test_the_cache_is_the_argument_else_the_variable_else_the_users_folder(tmp_path, monkeypatch):
    monkeypatch.setenv("ACGL_CACHE", str(tmp_path / "variable"))
    assert (cache_folder(tmp_path / "given").name, cache_folder().name) == ("given", "variable")
    monkeypatch.delenv("ACGL_CACHE")
    assert "acgl" in cache_folder().parts
