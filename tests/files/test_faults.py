"""Files that are easy to misread, and values that are easy to lose."""

import csv
import datetime
import io
import json
import shutil
import subprocess
import zipfile

import openpyxl
import pyarrow as pa
import pyarrow.parquet as pq
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from openpyxl.xml.constants import SHARED_STRINGS, SHEET_MAIN_NS
from tiny import FIXTURES

from safemanifold_hf.files.columns import Column
from safemanifold_hf.files.output import claimed, replacing
from safemanifold_hf.files.reading import format_of, open_table
from safemanifold_hf.files.results import Result
from safemanifold_hf.files.table import Row, Table
from safemanifold_hf.files.values import as_text
from safemanifold_hf.files.workers import CellRewriter
from safemanifold_hf.files.writing import Layout

USUAL = ["id", "author", "date", "comment"]


def rows_of(path, *wanted, **options):
    table = open_table(path, wanted, **options)
    return [table.columns, *(row.values for row in table.rows())]


@pytest.fixture
def convert(run, tmp_path):
    def convert(name, data, output, *arguments, code=0):
        if data is not None:
            (tmp_path / name).write_bytes(data)
        status, _, convert.err = run("-i", tmp_path / name, "-o", tmp_path / output, *arguments)
        assert status == code, convert.err
        return tmp_path / output

    return convert


@pytest.mark.parametrize(
    ("name", "header", "count"),
    [
        ("cell_named_text.csv", ["id", "author", "type", "comment"], 5),
        ("semicolons_with_commas.csv", USUAL, 20),
        ("entities.csv", USUAL, 6),
        ("index_column.csv", ["", *USUAL], 5),
        ("one_column.csv", ["comment"], 2),
        ("margin_note.xlsx", USUAL, 20),
    ],
)
@pytest.mark.parametrize("wanted", [[], ["comment"]])
def test_no_row_of_data_is_taken_for_the_header(name, header, count, wanted):
    columns, *rows = rows_of(FIXTURES / "files" / name, *wanted)
    assert (columns[: len(header)], any(columns[len(header) :]), len(rows)) == (header, False, count)


@pytest.mark.parametrize(
    ("name", "message"),
    [
        ("cell_named_text.csv", "Its columns are: id, author, type, comment."),
        ("cover_sheet.xlsx", "They are: About (Report, Comments export); Comments (id, author, date, comment)."),
        ("stray_quotes.tsv", "line 3"),
        ("far_cell.xlsx", "a cell far out in row 1048576"),
        ("damaged_sheet.xlsx", "is damaged"),
    ],
)
def test_what_cannot_be_read_safely_is_one_line(convert, name, message):
    assert not convert(FIXTURES / "files" / name, None, "out.jsonl", code=2).exists()
    assert (message in convert.err, convert.err.count("\n")) == (True, 1)


def test_utf_16_with_no_byte_order_mark_is_read(convert):
    lines = convert(FIXTURES / "files/utf16.txt", None, "out.jsonl").read_text().splitlines()
    assert [json.loads(line)["text"] for line in lines] == ["You idiot", "hello"]


def test_sheets_and_odd_cells(convert):
    assert rows_of(FIXTURES / "files/hidden_sheet.xlsx") == [["text"], ["new"]]
    assert rows_of(FIXTURES / "files/hidden_sheet.xlsx", sheet="Sheet") == [["text"], ["old"]]
    assert len(rows_of(FIXTURES / "files/cover_sheet.xlsx", "comment")) == 21
    assert rows_of(FIXTURES / "files/utf16.txt", encoding="utf-16-le")[1] == ["You idiot"]
    assert "skipped" not in [row[2] for row in rows_of(convert(FIXTURES / "files/long_number.csv", None, "out.csv"))]
    for output, kept in (("out.xlsx", "a\ud83d"), ("out.parquet", "a\\ud83d")):
        assert rows_of(convert(FIXTURES / "files/cut_emoji.jsonl", None, output))[1][1] == kept


@pytest.mark.parametrize(
    ("data", "wanted", "row"),
    [
        (b"Export\nid,text\n1,Hi\n", [], 2),
        (b"comment\nHi\nnice,comment\n", ["comment"], 1),
        (b"a,b\nid,c\n1,Hi\n", ["c"], 2),
    ],
)
def test_a_header_in_doubt_is_an_error_until_its_row_is_given(convert, data, wanted, row):
    column = ["--column", *wanted] if wanted else []
    convert("in.csv", data, "out.jsonl", *column, code=2)
    assert "--header-row" in convert.err
    assert rows_of(convert("in.csv", data, "out.jsonl", *column, "--header-row", row))[1][-3] == "Hi"


def test_no_row_ends_a_job_and_none_that_is_unread_passes_a_check(convert, run, tmp_path, monkeypatch):
    results = CellRewriter.results
    monkeypatch.setattr(CellRewriter, "results", lambda self, texts: [][0] if "Boom" in texts else results(self, texts))
    lines = b'{"text": "Boom"}\n{"text": "Hi", "n": NaN}\n{"text": \n{"text": ["damn"]}\n'
    written = convert("in.jsonl", lines, "out.jsonl").read_text().splitlines()
    records = [json.loads(line, parse_constant=pytest.fail) for line in written]
    assert [each["status"] for each in records] == ["skipped", "unchanged", "skipped", "skipped"]
    assert ("IndexError" in records[0]["reason"], records[1]["n"], records[2]["unread"]) == (True, None, '{"text":')
    assert convert("in.jsonl", lines, "out.txt").read_text() == "[removed]\nHi\n[removed]\n[removed]\n"
    assert run("--check", "--format", "jsonl", stdin=b'{"text": ["damn"]}')[0] == 1
    assert rows_of(convert("in.csv", b"id,text\n1,Hi, Sam\n2,Hi\n", "out.csv"))[1][1:4] == ["Hi, Sam", "", "skipped"]


def test_a_cell_too_long_for_a_workbook_is_cut_and_says_so(convert):
    _, long, short = rows_of(convert("in.csv", b"text,more\nHi," + b"a" * 40_000 + b"\nHi,b\n", "out.xlsx"))
    assert (long[1][-5:], long[3], "32,767" in long[4], short[3]) == ("[cut]", "skipped", True, "unchanged")
    assert "row 1: skipped" in convert.err


def test_a_workbook_that_unpacks_to_too_much_is_refused(convert, monkeypatch):
    monkeypatch.setattr("safemanifold_hf.files.workbook_reading.MAX_UNPACKED_MEGABYTES", 1)
    with zipfile.ZipFile(data := io.BytesIO(), "w", zipfile.ZIP_DEFLATED) as archive:
        archive.writestr("xl/sharedStrings.xml", b" " * 3_000_000)
    convert("in.xlsx", data.getvalue(), "out.csv", code=2)
    assert "unpacks to 3 MB, and the limit is 1 MB" in convert.err


def test_an_escape_that_excel_escaped_stays_text(tmp_path):
    book = openpyxl.Workbook()
    book.active.append(["text"])
    book.active.append(["x"])
    book.save(plain := io.BytesIO())
    strings = f'<sst xmlns="{SHEET_MAIN_NS}"><si><t>_x005F_x0041_ _x0042_</t></si></sst>'
    with zipfile.ZipFile(plain) as old, zipfile.ZipFile(tmp_path / "in.xlsx", "w") as new:
        for name in set(old.namelist()) - {"xl/sharedStrings.xml"}:
            part = old.read(name).decode().replace('t="inlineStr"><is><t>x</t></is>', 't="s"><v>0</v>')
            listed = f'<Override PartName="/xl/sharedStrings.xml" ContentType="{SHARED_STRINGS}"/></Types>'
            new.writestr(name, part.replace("</Types>", listed))
        new.writestr("xl/sharedStrings.xml", strings)
    assert rows_of(tmp_path / "in.xlsx")[1] == ["_x0041_ B"]


def test_a_second_run_for_one_output_is_refused(convert, tmp_path):
    with claimed(tmp_path / "out.csv"):
        convert("in.csv", b"text\nHi\n", "out.csv", "--resume", code=2)
    assert "Another run is writing" in convert.err
    assert [path.name for path in tmp_path.iterdir()] == ["in.csv"]


def test_a_byte_order_mark_and_permissions_survive(convert, tmp_path):
    (tmp_path / "out.csv").touch(0o600)
    output = convert("in.csv", b"\xef\xbb\xbftext\nHi\n", "out.csv")
    assert (output.read_bytes()[:8], output.stat().st_mode & 0o777) == (b"\xef\xbb\xbftext,", 0o600)


def test_parquet_keeps_its_schema_and_metadata(convert, tmp_path):
    columns = {
        "text": pa.array(["Hi", "Ho"], pa.large_string()),
        "kind": pa.array(["a", "b"]).dictionary_encode(),
        "at": pa.array([1, 2**62], pa.timestamp("ns", "UTC")),
        "far": pa.array([2**50, None], pa.timestamp("ms")),
    }
    pq.write_table(pa.table(columns, metadata={"origin": "forum"}), tmp_path / "in.parquet")
    written = pq.read_table(convert("in.parquet", None, "out.parquet"))
    assert written.select(list(columns)).equals(pq.read_table(tmp_path / "in.parquet"), check_metadata=True)


def test_ids_dates_and_mixed_columns_cross_formats(convert, tmp_path):
    lines = b'{"text":"Hi","id":1234567890123456789,"x":0.12345678901234567890,"n":1}\n{"text":"Hi","id":1,"n":2.5}\n'
    assert rows_of(convert("in.jsonl", lines, "a.parquet"))[1][1:4] == [
        1234567890123456789,
        "0.12345678901234567890",
        1,
    ]
    assert rows_of(convert("in.jsonl", lines, "a.xlsx"))[1][1:4] == ["1234567890123456789", "0.12345678901234567890", 1]
    day, moment = datetime.date(2026, 3, 1), datetime.datetime(2026, 3, 1, 9, 30)
    pq.write_table(pa.table({"text": ["Hi"], "day": [day], "at": [moment]}), tmp_path / "in.parquet")
    convert("in.parquet", None, "b.xlsx")
    assert rows_of(convert("b.xlsx", None, "b.parquet"))[1][1:3] == [day, moment]
    assert rows_of(convert("b.xlsx", None, "b.csv"))[1][1:3] == ["2026-03-01", "2026-03-01 09:30:00"]


def test_control_characters_never_reach_the_terminal(convert):
    convert("in.csv", b"a\x1b[2J,b\x07\n1,2\n", "out.csv", code=2)
    assert "a\\x1b[2J, b\\x07" in convert.err


RISKY = ["=1+1", " =1+1", "\t=1+1", "\r=1+1", "+1+1", "-1+1", "@SUM(1)", "\0=1+1", "\n=1+1"]


def write(path, columns, rows, rewrites, **options):
    table = Table("generated", "jsonl", columns, lambda: map(Row, rows))
    with replacing(path, path.with_name("scratch")) as file:
        done = zip(table.rows(), (Result(each, "unchanged", "") for each in rewrites), strict=True)
        Layout(table, Column(0), format_of(path), **options).write(file, done)
    return path


def test_formulas_are_escaped_in_every_column_or_on_request_only_in_ours(tmp_path):
    for escape, options in ((False, {"escape_formulas": False}), (True, {})):
        path = write(tmp_path / "out.csv", ["=a"], [[each] for each in RISKY], RISKY, **options)
        header, *rows = csv.reader(io.StringIO(path.read_bytes().decode(), newline=""))
        assert header[0] == "'" * escape + "=a"
        for text, (own, ours, *_) in zip(RISKY, rows, strict=True):
            assert (ours[0], ours.replace("'", ""), own) == ("'", text, ours if escape else text)


def test_the_closing_lines_count_the_escaped_cells(convert):
    convert("in.csv", b"n,text\n=1+1,Hi\nhello;=1+1,Hi ;-)\n", "out.csv")
    assert "2 cell(s) got an apostrophe" in convert.err


@pytest.mark.skipif(not shutil.which("soffice"), reason="LibreOffice is not installed")
def test_libreoffice_finds_no_formula_when_it_expects_semicolons(tmp_path):
    rows = [["hello;=1+1;"], ["a\n=1+1;"], ['b;"=1+1";']]
    for name, escape in (("typed.csv", False), ("safe.csv", True)):
        write(tmp_path / name, ["text"], rows, ["x"] * 3, escape_formulas=escape)
    profile = f"-env:UserInstallation={(tmp_path / 'profile').as_uri()}"
    command = ["soffice", profile, "--headless", "--infilter=CSV:59,34,76", "--convert-to", "fods"]
    subprocess.run([*command, "typed.csv", "safe.csv"], cwd=tmp_path, check=True, timeout=120)
    assert ["table:formula=" in (tmp_path / f"{name}.fods").read_text() for name in ("typed", "safe")] == [True, False]


@pytest.mark.skipif(not shutil.which("soffice"), reason="LibreOffice is not installed")
def test_libreoffice_finds_no_formula(tmp_path):
    for name, escape in (("typed.csv", False), ("safe.csv", True), ("book.xlsx", False)):
        write(tmp_path / name, ["text"], [[each] for each in RISKY], RISKY, escape_formulas=escape)
    command = [
        "soffice",
        f"-env:UserInstallation={(tmp_path / 'profile').as_uri()}",
        "--headless",
        "--convert-to",
        "fods",
    ]
    subprocess.run([*command, "typed.csv", "safe.csv", "book.xlsx"], cwd=tmp_path, check=True, timeout=120)
    found = ["table:formula=" in (tmp_path / f"{name}.fods").read_text() for name in ("typed", "safe", "book")]
    assert found == [True, False, False]


TEXT = st.lists(st.sampled_from([*"a7 ,;\t|\"'\n\r=\\\x01\uffff\u2028é😀", "_x0041_", "text", "NaN"]), max_size=6).map(
    "".join
)
CELL = st.one_of(TEXT, st.none(), st.booleans(), st.integers(-(10**20), 10**20), st.floats(-1e9, 1e9))


@pytest.mark.parametrize("ending", ["csv", "tsv.gz", "jsonl.zst", "parquet", "xlsx"])
@given(st.lists(st.tuples(TEXT, CELL, CELL).map(list), min_size=1, max_size=5))
@settings(max_examples=25)
def test_any_table_comes_back_as_it_was_written(tmp_path_factory, ending, rows):
    path = tmp_path_factory.mktemp("table") / f"out.{ending}"
    write(path, ["text", "a b", "c"], rows, ["x"] * len(rows), escape_formulas=False)
    header, *read = rows_of(path)
    assert header[:3] == ["text", "a b", "c"]
    for row, new in zip(rows, read, strict=True):
        assert all(a == b or as_text(a) == as_text(b) for a, b in zip(row, new[:3], strict=True)), (row, new)


def test_a_stray_pair_of_quotation_marks_costs_only_its_row(convert):
    _, *rows = rows_of(convert("in.csv", b'id,text\n1,"Hi" she said\n2,"Two\nlines"\n', "out.jsonl"))
    assert [(row[1], row[3]) for row in rows] == [('"Hi" she said', "skipped"), ("Two\nlines", "unchanged")]
    _, *rows = rows_of(convert("in.tsv", b'id\ttext\n1\t"Two\nlines\n"\n2\t"Hi" she said\n', "out.jsonl"))
    assert [(row[1], row[3]) for row in rows] == [("Two\nlines\n", "unchanged"), ('"Hi" she said', "skipped")]
    convert("in.tsv", b'id\ttext\tnote\n1\t"open\tx\n2\tmiddle\n3\t6 ft 2"\ty\n', "no.jsonl", code=2)
    assert "line 2" in convert.err


def test_a_margin_note_is_no_header_and_one_column_keeps_its_commas(convert):
    convert("in.csv", b"comment,\nHi,\nThanks,\nYes,Comment\nNo,\n", "no.csv", "--column", "comment", code=2)
    assert "--header-row" in convert.err
    assert convert(FIXTURES / "files/one_column.csv", None, "out.csv").read_text().startswith("comment,rewrite,")


def test_a_broken_line_does_not_hide_the_only_column(convert):
    _, *rows = rows_of(convert("in.jsonl", b'{"comment": "Hi"}\n{"comment":\n', "out.csv"))
    assert [row[3] for row in rows] == ["unchanged", "skipped"]


def test_a_row_to_be_dropped_stays_out_of_a_workbook_that_could_not_hold_it(convert):
    line = json.dumps({"text": "I will hunt you down and hurt you.", "html": "a" * 40_000}).encode()
    assert len(rows_of(convert("in.jsonl", line, "out.xlsx", "--drop", "blocked"))) == 1


def test_a_negative_number_is_no_formula(convert):
    output = convert("in.csv", b"n,text\n-3,Hi\n-3+1,Hi\n", "out.csv", "--escape-formulas")
    assert [row[0] for row in rows_of(output)] == ["n", "-3", "'-3+1"]
