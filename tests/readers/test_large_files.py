"""Files that are cheap to make and dear to read. Most are tried against a lowered limit."""

import io
import os
import tomllib
from zipfile import ZIP_DEFLATED, ZipFile

import openpyxl
import pytest

from beacon_gate.errors import BeaconGateError
from beacon_gate.protocol import strict_json
from beacon_gate.readers import parquet, table_limits, toml_text, workbook
from beacon_gate.readers.dataset import read_dataset
from beacon_gate.readers.item_file import read_rows
from beacon_gate.readers.json_lines import numbered_lines
from beacon_gate.readers.roster import read_invitations, read_roster
from beacon_gate.readers.study_file import read_study

DOTS = "a." * 40


def saved(path, text):
    path.write_text(text)
    return path


def workbook_of(path, rows):
    """A roster of one person, and then these rows of XML."""
    book, sound = openpyxl.Workbook(), io.BytesIO()
    book.active.append(["label"])
    book.active.append(["Ada"])
    book.save(sound)
    with ZipFile(sound) as source, ZipFile(path, "w", ZIP_DEFLATED) as archive:
        for name in source.namelist():
            archive.writestr(name, source.read(name).replace(b"</sheetData>", f"{rows}</sheetData>".encode()))
        archive.writestr("xl/media/image1.png", b"\x89PNG")
    return path


@pytest.mark.parametrize(
    "text",
    ["a." * 20_000 + "a = 1", f"[{DOTS}a]", '"a" . ' * 17 + "b = 1", f"x = {{ y = '#', {DOTS}a = 1 }}"],
    ids=range(4),
)
def test_a_long_dotted_key_is_refused(tmp_path, text):
    with pytest.raises(BeaconGateError, match="limit of 16 dotted parts"):
        read_study(saved(tmp_path / "study.toml", text))


def test_nothing_in_tomls_texts_or_comments_is_counted(monkeypatch):
    monkeypatch.setattr(toml_text, "MOST_PARTS", 30)
    texts = [f'"\\"{DOTS}"', f"'{DOTS}\\'", f'"""\n""{DOTS}\\\n"{DOTS}""""', f"'''\n''{DOTS}''''", '""']
    text = "".join(f"k{at} = {each} # it's {DOTS}\n" for at, each in enumerate(texts))
    assert toml_text.parse_toml(text, float) == tomllib.loads(text)
    for flood in ("x = [" + "[]," * 15 + "]", "\n" * 30):
        with pytest.raises(ValueError, match="limit of 30 keys"):
            toml_text.parse_toml(text + flood, float)


@pytest.mark.parametrize(
    ("text", "limit"),
    [
        ("," * 31_000_000, "16,384 columns"),
        ("label\nAda\n" + "," * 20_000, "16,384 columns"),
        ("label\nAda" + "\n" * 101, "100 rows"),
        ("label,cohort\nAda,a\n" + ("," * 50 + "\n") * 20, "1,000 cells"),
    ],
    ids=range(4),
)
def test_a_table_of_empty_cells_is_refused(tmp_path, monkeypatch, text, limit):
    monkeypatch.setattr(table_limits, "SHEET_ROWS", 100)
    monkeypatch.setattr(table_limits, "MOST_CELLS", 1000)
    with pytest.raises(BeaconGateError, match=f"limit of {limit}, counting empty"):
        read_roster(saved(tmp_path / "roster.csv", text))


@pytest.mark.parametrize(
    ("rows", "limit"),
    [
        (f"<row>{'<c></c>' * 200}</row>" * 50, "10,000 cells and values"),
        (f"<row><c>{'<v/>' * 1001}</c></row>", "1,000 styles, links, or cells in one row"),
        ('<row r="2000000000"><c/></row>', "100 rows"),
    ],
    ids=range(3),
)
def test_a_workbook_of_empty_cells_is_refused(tmp_path, monkeypatch, rows, limit):
    monkeypatch.setattr(workbook, "MOST_ELEMENTS", 10_000)
    monkeypatch.setattr(workbook, "ELEMENTS_AT_ONCE", 1000)
    monkeypatch.setattr(table_limits, "SHEET_ROWS", 100)
    within = workbook_of(tmp_path / "within.xlsx", f"<row>{'<c/>' * 500}</row>" * 4)
    assert read_roster(within).records == [(2, {"label": "Ada"})]
    with pytest.raises(BeaconGateError, match=f"limit of {limit}"):
        read_roster(workbook_of(tmp_path / "roster.xlsx", rows))


def test_cells_that_are_not_read_never_reach_the_parser(tmp_path, monkeypatch):
    monkeypatch.setattr(workbook, "MOST_ELEMENTS", 1500)
    empty, number = '<c s="0"/>', "<c><v>7</v></c>"
    rows = [empty * 4900, number + empty * 4900, empty * 199 + number * 4900, *[empty * 150] * 20]
    path = workbook_of(tmp_path / "roster.xlsx", "".join(f"<row>{cells}</row>" for cells in rows))
    [read] = workbook.worksheets(path, path.read_bytes()).values()
    assert list(read()) == [["label"], ["Ada"], [], ["7"], [""] * 199 + ["7"], *[[]] * 20]


def test_a_pipe_is_not_waited_for_as_a_table(tmp_path):
    os.mkfifo(pipe := tmp_path / "roster.csv")
    with pytest.raises(BeaconGateError, match="is a pipe"):
        read_roster(pipe)


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16"])
def test_jsons_parts_are_counted_outside_its_strings(monkeypatch, encoding):
    monkeypatch.setattr(strict_json, "MOST_PARTS", 5)
    text = r'["\\", "\",[{,[{,[{", [], %s]'
    assert len(strict_json.parse_saved((text % "0").encode(encoding))) == 4
    with pytest.raises(ValueError, match="limit of 5 values"):
        strict_json.parse_saved((text % "{}").encode(encoding))


@pytest.mark.parametrize("read", [read_dataset, lambda path: read_rows(path, ["prompt"], [])], ids=range(2))
def test_the_lines_of_a_file_share_one_limit_even_after_a_broken_one(tmp_path, monkeypatch, read):
    monkeypatch.setattr(strict_json, "MOST_PARTS", 100)
    with pytest.raises(BeaconGateError, match="was not read: it has more than the limit of 100 values"):
        read(saved(tmp_path / "file.jsonl", '{"a": "b}\n' + '{"a": [[], [], []]}\n' * 20))


def test_blank_lines_are_skipped_and_counted():
    assert list(numbered_lines("\n \r\n a\r\rb\u2028c\n\n")) == [(3, "a"), (5, "b\u2028c")]


@pytest.mark.parametrize("text", ["bgi_ " * 100_001, "[" + "0," * 100_000 + "0]"], ids=["tokens", "JSON"])
def test_too_many_invitations_are_refused(tmp_path, text):
    with pytest.raises(BeaconGateError, match="limit of 100,000"):
        read_invitations(saved(tmp_path / "invitations", text))


def test_parquet_is_measured_before_it_is_unpacked(tmp_path, monkeypatch):
    import pyarrow as pa
    from pyarrow.parquet import ParquetFile, write_table

    columns = {"id": [1], "prompt": ["x" * 5000], "options": [[0] * 200]}
    write_table(pa.table(columns), path := tmp_path / "items.parquet")
    monkeypatch.setattr(parquet, "MOST_PARTS", 100)
    assert parquet.parquet_rows(path, ["id"], most_rows=1, most_bytes=1000) == [{"id": 1}]
    monkeypatch.setattr(ParquetFile, "iter_batches", lambda *_, **__: pytest.fail("It was unpacked"))
    for name, limit in (("prompt", "1,000 bytes"), ("options", "100 values")):
        with pytest.raises(BeaconGateError, match=f"limit of {limit}"):
            parquet.parquet_rows(path, [name], most_rows=1, most_bytes=1000)
