"""Files as sites and programs export them."""

import json

import pytest
from openpyxl import Workbook
from tiny import FIXTURES

from safemanifold_hf.files.header import NO_HEADER
from safemanifold_hf.files.reading import open_table

FILES = FIXTURES / "files"


def rewrites(run, name, *arguments):
    code, out, err = run("-i", FILES / name, "--json", *arguments)
    assert code == 0, err
    return [json.loads(line)["rewrite"] for line in out.splitlines()]


def test_a_first_comment_is_never_taken_for_a_header(run):
    code, _, err = run("-i", FILES / "no_header.csv", "--check")
    assert (code, "--no-header" in err) == (2, True)
    code, _, err = run("-i", FILES / "no_header.csv", "--check", "--no-header")
    assert (code, "2 row(s)" in err) == (1, True)


@pytest.mark.parametrize(
    ("first", "is_header"),
    [("Comment", True), ("review_body_en", True), ("Message text", True), ("idiot", False), ("shit post, mate", False)],
)
def test_a_lone_column_needs_a_name_that_reads_as_one(tmp_path, first, is_header):
    (tmp_path / "in.csv").write_text(f'"{first}"\nThanks\n')
    table = open_table(tmp_path / "in.csv")
    assert table.find(first) == 0
    if is_header:
        assert table.find(None) == 0
    else:
        with pytest.raises(ValueError, match="--no-header"):
            table.find(None)


@pytest.mark.parametrize("ending", ["csv", "xlsx"])
def test_with_no_header_columns_have_numbers(tmp_path, ending):
    (tmp_path / "in.csv").write_text('7,"Hi, all"\n8,Bye\n')
    book = Workbook()
    for row in (["7", "Hi, all"], ["8", "Bye"]):
        book.active.append(row)
    book.save(tmp_path / "in.xlsx")
    table = open_table(tmp_path / f"in.{ending}", ["2"], header_row=NO_HEADER)
    assert [row.values[table.find("2")] for row in table.rows()] == ["Hi, all", "Bye"]


@pytest.mark.parametrize(
    ("name", "arguments", "message"),
    [("stray_quotes.csv", [], "in line 2"), ("excel_unicode_text.txt", ["--encoding", "utf-16"], "--format tsv")],
)
def test_what_would_be_misread_is_refused(run, name, arguments, message):
    code, _, err = run("-i", FILES / name, "--column", "comment", *arguments)
    assert (code, message in err) == (2, True)


@pytest.mark.parametrize("name", ["space.csv", "lines.json", "u16.csv"])
def test_spaces_after_commas_json_lines_and_utf_16_are_read(run, name):
    first, second = rewrites(run, name, "--column", "comment")
    assert ("damn" in first, bool(first), second) == (False, True, "Thanks")


def test_an_export_that_is_one_object_keeps_its_shape_and_an_array_stays_one(run, tmp_path):
    assert run("-i", FILES / "discord.json", "-o", tmp_path / "out.json", "--column", "messages[].content")[0] == 0
    expected = json.loads((FILES / "discord.json").read_text().replace(" damn", ""))
    assert json.loads((tmp_path / "out.json").read_text()) == expected
    assert run("-i", FILES / "lines.json", "-o", tmp_path / "rows.json")[0] == 0
    assert [row["rewrite"] for row in json.loads((tmp_path / "rows.json").read_text())] == [
        "Read the manual.",
        "Thanks",
    ]


def test_a_misnamed_or_empty_workbook_gets_a_true_message(run, tmp_path):
    (book := Workbook()).save(tmp_path / "book.csv")
    book.create_sheet("Posts").append(["text"])
    book.save(tmp_path / "book.xlsx")
    (tmp_path / "empty.xlsx").touch()
    assert "is an Excel workbook" in run("-i", tmp_path / "book.csv")[2]
    assert "empty.xlsx is empty" in run("-i", tmp_path / "empty.xlsx")[2]
    assert "The sheet 'Sheet' of" in run("-i", tmp_path / "book.xlsx", "--sheet", "Sheet")[2]
