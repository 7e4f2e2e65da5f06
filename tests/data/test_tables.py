import json

import pytest
from datasets import Dataset

from safemanifold_hf.data.tables import read_columns

EXPECTED = {"source": ["Café, damn it", "007"], "target": ["NA", "1e3"]}
RECORDS = [dict(zip(EXPECTED, row, strict=True)) for row in zip(*EXPECTED.values(), strict=True)]


@pytest.mark.parametrize(
    ("name", "text"),
    [
        ("clean.csv", 'source,target\n"Café, damn it",NA\n007,1e3\n'),
        ("excel.CSV", "\ufeffSource;TARGET \r\nCafé, damn it;NA\r\n;\r\n007;1e3\r\n\r\n"),
        ("title.csv", 'My pairs,,\n\nid,target,source\n1,NA,"Café, damn it"\n2,1e3,007'),
        ("tabs.tsv", "source\ttarget\nCafé, damn it\tNA\n007\t1e3\n"),
        ("lines.jsonl", "\ufeff" + "\r\n\r\n".join(map(json.dumps, RECORDS))),
        ("list.json", json.dumps(RECORDS)),
    ],
)
def test_a_file_as_people_save_it_reads_like_a_clean_one(tmp_path, name, text):
    (tmp_path / name).write_bytes(text.encode())
    assert read_columns(tmp_path / name, ["source", "target"]).to_dict() == EXPECTED


def test_parquet_reads_as_a_file_and_as_a_data_set(tmp_path):
    Dataset.from_dict(EXPECTED).to_parquet(tmp_path / "train.parquet")
    for source in (tmp_path / "train.parquet", tmp_path):
        assert read_columns(source, ["source"], optional=["target", "status"]).to_dict() == EXPECTED


def test_a_blank_line_of_plain_text_is_a_row(tmp_path):
    (tmp_path / "out.txt").write_bytes(b"one\r\n\r\nthree\r\n")
    assert read_columns(tmp_path / "out.txt", ["text"])["text"] == ["one", "", "three"]


@pytest.mark.parametrize(
    ("name", "data", "message"),
    [
        ("a.csv", b"source,reply\na,b\n", "no column 'target'. Its columns are: source, reply"),
        ("a.csv", b"", "is empty"),
        ("a.csv", b"source,target\ncaf\xe9,b\n", "not UTF-8"),
        ("a.csv", b"source,target\na, well,b\n", "more cells than the header"),
        ("a.csv", b'source,target\n"a,b\nc,d\n', "never closed"),
        ("a.jsonl", b'{"source": \n', "one JSON object on each line"),
        ("a.jsonl", b'{"source": "a", "target": ["b", "c"]}', "a list or an object in 'target'"),
        ("a.txt", b"a\n", "holds one column"),
        ("a.docx", b"a\n", "the file types are"),
    ],
)
def test_a_bad_file_gets_an_error_that_names_the_cause(tmp_path, name, data, message):
    (tmp_path / name).write_bytes(data)
    with pytest.raises(ValueError, match=message):
        read_columns(tmp_path / name, ["source", "target"])
