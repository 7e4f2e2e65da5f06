import csv
import datetime
import json

import openpyxl
import pyarrow as pa
import pyarrow.parquet as pq
import pytest

from safemanifold_hf.files.reading import FORMATS, open_table

CLEAN = 'id,comment,n\n007,"Read the damn manual.\nThanks, café!",1e3\nNA,,2\n3,=Thanks,\n'
HEADER = ["id", "comment", "n", "rewrite", "status", "reason"]


@pytest.fixture
def convert(run, tmp_path):
    def convert(name, output, *arguments, data=None):
        if data is not None:
            (tmp_path / name).write_bytes(data)
        code, _, convert.err = run("-i", tmp_path / name, "-o", tmp_path / output, "--column", "comment", *arguments)
        assert code == 0, convert.err
        return tmp_path / output

    return convert


def values(path, **options):
    table = open_table(path, ["comment"], **options)
    return [[name.lower() for name in table.columns], *(row.values for row in table.rows())]


def test_every_row_and_value_is_kept_and_no_added_cell_is_a_formula(convert):
    with convert("in.csv", "out.csv", data=CLEAN.encode()).open(newline="", encoding="utf-8") as file:
        header, *rows = csv.reader(file)
    assert header == HEADER
    assert [row[:5] for row in rows] == [
        ["007", "Read the damn manual.\nThanks, café!", "1e3", "Read the manual.\nThanks, café!", "rewritten"],
        ["NA", "", "2", "", "skipped"],
        ["3", "'=Thanks", "", "'=Thanks", "unchanged"],
    ]
    assert "3 row(s): 1 rewritten, 1 skipped, 1 unchanged." in convert.err


@pytest.mark.parametrize("encoding", [None, "cp1252", "utf-16"])
def test_a_file_as_people_save_it_gives_the_same_result(convert, encoding):
    messy = (
        'Export;;\r\n\r\nid;Comment;n\r\n007;"Read the damn manual.\nThanks, café!";1e3\r\n;;\r\nNA;;2\r\n3;=Thanks\r\n'
    )
    option = ["--encoding", encoding] if encoding else []
    output = convert("messy.CSV", "out.csv", *option, data=messy.encode(encoding or "utf-8-sig"))
    assert "Left out: 2 row(s) above the header, 1 empty row(s)." in convert.err
    assert values(output, encoding=encoding) == values(convert("in.csv", "clean.csv", data=CLEAN.encode()))


@pytest.mark.parametrize("format", [name for name in FORMATS if name != "txt"])
def test_each_format_is_written_and_read_again_with_no_column_overwritten(convert, format):
    first = convert("in.csv", f"first.{format}", data=CLEAN.encode())
    header, row, *rest = values(convert(first.name, f"second.{format}"))
    assert header == [*HEADER, "rewrite_2", "status_2", "reason_2"]
    assert (row[0], row[2], row[3:6], len(rest)) == ("007", "1e3", row[6:], 2)


def test_json_lines_stay_as_typed(convert):
    lines = ['{"comment":"Thanks!","n":1e3,"deep":{"a":[1.50]}}', '{"comment": 7}', '{"other": null}']
    written = convert("in.jsonl", "out.jsonl", data="\n".join(lines).encode()).read_text().splitlines()
    assert all(new.startswith(old[:-1]) for old, new in zip(lines, written, strict=True))
    assert [json.loads(line)["reason"] for line in written] == [
        "no harm found",
        "the cell is not text",
        "the cell is empty",
    ]


def test_parquet_keeps_its_types_and_a_folder_reads_as_a_data_set(convert, tmp_path):
    table = pa.table({"comment": ["Thanks!", None], "n": pa.array([1, None], pa.int8()), "tags": [["a"], []]})
    (tmp_path / "set").mkdir()
    pq.write_table(table, tmp_path / "set/train.parquet")
    for source in ("set/train.parquet", "set"):
        written = pq.read_table(convert(source, "out.parquet"))
        assert written.select(table.column_names).equals(table)
        assert written["status"].to_pylist() == ["unchanged", "skipped"]


def test_a_workbook_keeps_text_as_text_and_numbers_as_they_look(convert, tmp_path):
    book, day = openpyxl.Workbook(), datetime.datetime(2020, 1, 2)
    sheet = book.create_sheet("Posts")
    for row in (["A title"], [], ["id", "Comment", "day"], [7, "=Thanks", day], ["007", 12, "=B4"]):
        sheet.append(row)
    sheet["A4"].number_format, sheet["B4"].data_type = "000", "s"
    book.save(tmp_path / "in.xlsx")
    _, first, second = openpyxl.load_workbook(convert("in.xlsx", "out.xlsx"))["Posts"].rows
    assert [cell.value for cell in first[:5]] == [7, "=Thanks", day, "=Thanks", "unchanged"]
    assert (first[0].number_format, first[1].data_type, first[3].data_type) == ("000", "s", "s")
    assert (second[0].value, second[4].value) == ("007", "skipped")


def test_unquoted_commas_in_one_column_and_quotes_in_tabbed_text_are_text(convert):
    assert values(convert("a.csv", "a.jsonl", data=b"comment\nHi, Sam\n"))[1][0] == "Hi, Sam"
    assert values(convert("b.tsv", "b.jsonl", data=b'id\tcomment\n1\t"Hi" Sam\n'))[1][1] == '"Hi" Sam'


@pytest.mark.parametrize(
    ("name", "data", "output", "message"),
    [
        ("in.csv", b"Title\nid;body\n1;a\n", "out.csv", "no column 'comment'. Its columns are: id, body"),
        ("in.csv", "comment\né".encode("cp1252"), "out.csv", "line 2 is not UTF-8. Name the encoding with --encoding"),
        ("in.csv", b"comment\na\n", "in.csv", "never overwritten"),
        ("in.csv", b"comment\na\n", "absent/out.csv", "folder that exists"),
        ("in.csv", b"comment\na\n", "out.docx", "the file types are"),
        ("in.csv", b"", "out.csv", "in.csv is empty"),
        ("in.xlsx", b"comment\na\n", "out.csv", "not an Excel workbook"),
        ("in.parquet", b"comment\na\n", "out.csv", "not a Parquet file"),
    ],
    ids=range(8),
)
def test_a_bad_file_is_named_and_nothing_is_written(run, tmp_path, name, data, output, message):
    (tmp_path / name).write_bytes(data)
    code, _, err = run("-i", tmp_path / name, "-o", tmp_path / output, "--column", "comment")
    assert (code, message in err) == (2, True), err
    assert [(path.name, path.read_bytes()) for path in tmp_path.iterdir()] == [(name, data)]
