import polars as pl
import pytest

from wardlight import InputError
from wardlight.sources.scanning import scan


def read(tmp_path, text):
    (tmp_path / "table.csv").write_text(text)
    return pl.concat(scan(tmp_path / "table.csv", {"a": pl.Int64, "c": pl.Int64})).rows()


def test_a_file_cut_just_after_a_quoted_cell_is_refused(tmp_path):
    with pytest.raises(InputError, match="truncated"):
        read(tmp_path, 'a,b,c\n1,"x",3\n2,"y"')


def test_a_last_row_may_span_lines_and_lack_its_line_end(tmp_path):
    assert read(tmp_path, 'a,b,c\n1,"x\ny z",3') == [(1, 3)]


def test_stray_quotes_in_a_skipped_column_swallow_no_rows(tmp_path):
    with pytest.raises(InputError, match="damaged"):
        read(tmp_path, 'a,c,b,d\n1,3,5" t,k\n2,4,y,k\n3,5,6" t,k\n4,6,z,k\n')
