import csv
import io

import pytest
from hypothesis import given
from hypothesis import strategies as st

from grader.file_io import decode_text
from grader.lms.csv_io import encode_excel_csv, read_csv_table, unescape_excel_cell


@pytest.mark.parametrize(
    ("name", "encoding"),
    [
        *(("Иван", encoding) for encoding in ("utf-8", "utf-8-sig", "utf-16", "utf-16-le")),
        *((name, "cp1252") for name in ("Größe", "naïve", "très bien, à revoir", "½ ± 3 €", "it’s")),
    ],
)
def test_read_csv_table_detects_the_encoding_of_a_small_file(tmp_path, name, encoding):
    (tmp_path / "t.csv").write_bytes(f"id;name\r\n1;{name}\r\n".encode(encoding))
    assert read_csv_table(tmp_path / "t.csv", lambda header: "id" in header, "a table").rows == [(2, ["1", name])]


def test_read_csv_table_decodes_cyrillic_as_utf_8(tmp_path):
    (tmp_path / "t.csv").write_text("Username,First Name\nИван,1\n", encoding="utf-8")
    assert read_csv_table(tmp_path / "t.csv", lambda header: "username" in header, "a table").rows == [
        (2, ["Иван", "1"])
    ]


@given(st.text(st.characters(codec="utf-8", exclude_categories=["Cc"])))
def test_decode_text_round_trips_any_utf_8(name):
    text = f"id,name\n1,{name}\n"
    assert decode_text(text.encode())[0] == text


@given(st.text('ok;=+-@1 "\t\n', max_size=8))
def test_encode_excel_csv_escapes_formulas_for_every_delimiter(answer):
    csv_text = encode_excel_csv([["id", answer, "end"]]).decode("utf-8-sig")
    for delimiter in ",;\t":
        cells = [cell for row in csv.reader(io.StringIO(csv_text), delimiter=delimiter) for cell in row]
        assert not [cell for cell in cells if cell.lstrip().startswith(tuple("=+-@"))]
    assert unescape_excel_cell(next(csv.reader(io.StringIO(csv_text)))[1]) == answer.strip()
