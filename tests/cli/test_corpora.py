"""Several files, compression, nested columns, and what `rewrite` and `screen` add or drop."""

import csv
import gzip
import json
from unittest.mock import Mock

import pyarrow as pa
import pyarrow.parquet as pq
import pytest

from safemanifold_hf import Screener
from safemanifold_hf.cli import main
from safemanifold_hf.files.job import Job

RUDE, CIVIL, THREAT = "Read the damn manual.", "Read the manual.", "I will hunt you down and hurt you."


def lines(*records):
    return "".join(json.dumps(record) + "\n" for record in records).encode()


def test_a_glob_goes_into_a_folder_and_resumes_by_file(run, tmp_path):
    (tmp_path / "in/b").mkdir(parents=True)
    (tmp_path / "in/a.jsonl.gz").write_bytes(
        gzip.compress(lines({"text": RUDE})) + gzip.compress(lines({"text": THREAT}))
    )
    (tmp_path / "in/b/a.csv.zst").write_bytes(pa.compress(f"text\n{RUDE}\n".encode(), "zstd", asbytes=True))
    (tmp_path / "in/empty.jsonl").touch()
    command = "-i", tmp_path / "in/**/*.*", "-o", tmp_path / "out", "--drop", "blocked", "--stats"
    code, out, _ = run(*command)
    stats = json.loads(out)
    assert (code, stats["statuses"], stats["dropped"]) == (0, {"rewritten": 2, "blocked": 1}, 1)
    assert json.loads(gzip.decompress((tmp_path / "out/a.jsonl.gz").read_bytes()))["rewrite"] == CIVIL
    assert CIVIL.encode() in pa.input_stream(tmp_path / "out/b/a.csv.zst").read()
    (tmp_path / "out/b/a.csv.zst").unlink()
    assert json.loads(run(*command, "--resume")[1])["rows"] == 1
    for output, message in ((tmp_path / "in", "would replace an input"), (tmp_path / "one.csv", "must be a folder")):
        assert message in run(*command[:3], output)[2]
    assert "No file matches" in run("-i", tmp_path / "*.tsv")[2]
    (tmp_path / "cut.jsonl.gz").write_bytes((tmp_path / "in/a.jsonl.gz").read_bytes()[:-12])
    assert "Cannot read" in run("-i", tmp_path / "cut.jsonl.gz")[2]


def test_a_nested_column_keeps_its_structure(run, tmp_path):
    def chat(*texts):
        return [{"role": "user", "content": text} for text in texts]

    records = [{"messages": chat("Hi", RUDE, None)}, {"messages": []}, {"messages": chat(THREAT, RUDE)}]
    (tmp_path / "in.jsonl").write_bytes(lines(*records, {"messages": chat(7)}))
    pq.write_table(pa.Table.from_pylist(records), tmp_path / "in.parquet")
    written = list(map(json.loads, run("-i", tmp_path / "in.jsonl", "--column", "messages[].content")[1].splitlines()))
    assert [each["status"] for each in written] == ["rewritten", "skipped", "blocked", "skipped"]
    assert [each["rewrite"] for each in written] == [chat("Hi", CIVIL, None), None, chat("[removed]", CIVIL), None]
    run("-i", tmp_path / "in.parquet", "-o", tmp_path / "out.parquet", "--column", "messages[].content")
    assert pq.read_table(tmp_path / "out.parquet").to_pylist() == written[:3]
    assert b"[- damn-]" in run("-i", tmp_path / "in.jsonl", "--column", "messages[].content", "--diff")[1]
    assert "has a text at 'messages[].body'" in run("-i", tmp_path / "in.jsonl", "--column", "messages[].body")[2]


def test_scores_are_added_as_columns(run, bundled):
    (row,) = csv.DictReader(
        run("--format", "csv", "--scores", stdin=f"text\n{RUDE}\n".encode())[1].decode().splitlines()
    )
    assert list(row) == [
        "text",
        "rewrite",
        "status",
        "reason",
        "confidence",
        "needs_review",
        "review_reasons",
        "urgent",
        *bundled.categories,
    ]
    assert float(row["confidence"]) == pytest.approx(bundled(RUDE).confidences[0], abs=1e-3)
    assert float(row["explicit"]) > 0.5 > float(row["threat"])
    assert "no columns for --scores" in run("--scores", RUDE)[2]


def test_screen_only_detects(tmp_path, capsys, monkeypatch):
    screener = Screener.from_pretrained()
    monkeypatch.setattr(Screener, "from_pretrained", lambda *_, **__: screener)

    def screen(*arguments):
        return main(["screen", *map(str, arguments)]), capsys.readouterr().out

    assert screen(RUDE, "Thanks!") == (0, "flagged\tfound swearing\npassed\tno harm found\n")
    assert screen(RUDE, "Thanks!", "--drop", "flagged") == (0, "Thanks!\n")
    assert [screen("--check", *more)[0] for more in ([RUDE], [RUDE, "--threshold", "explicit=1"], ["Спасибо"])] == [
        1,
        0,
        1,
    ]
    (tmp_path / "in.jsonl").write_bytes(lines({"text": THREAT}))
    screen("-i", tmp_path / "in.jsonl", "-o", tmp_path / "out.parquet", "--scores")
    (row,) = pq.read_table(tmp_path / "out.parquet").to_pylist()
    assert ("rewrite" in row, row["status"], row["needs_review"]) == (False, "flagged", True)
    assert (row["review_reasons"], row["urgent"]) == ("threat", True)
    assert min(row["threat"], row["confidence"]) > 0.8


def test_a_shard_may_lack_the_nested_text_and_a_resume_redoes_stale_outputs(run, tmp_path, monkeypatch):
    (tmp_path / "a.jsonl").write_bytes(lines({"m": []}))
    (tmp_path / "b.jsonl").write_bytes(lines({"m": [{"text": RUDE}]}))
    command = "-i", tmp_path / "*.jsonl", "-o", tmp_path / "out", "--stats", "--column"
    assert "has a text at" in run(*command, "m[].body")[2]
    assert json.loads(run(*command, "m[].text")[1])["statuses"] == {"rewritten": 1, "skipped": 1}
    with monkeypatch.context() as full_disk:
        full_disk.setattr(Job, "work", Mock(side_effect=OSError("No space left")))
        assert run(*command, "m[].text", "--protect", "damn")[0] == 2
    assert json.loads(run(*command, "m[].text", "--protect", "damn", "--resume")[1])["rows"] == 2


def test_a_resume_accepts_no_finished_output_that_other_settings_or_another_input_made(run, tmp_path):
    for name in "ab":
        (tmp_path / f"{name}.jsonl").write_bytes(lines({"text": RUDE}))
    command = "-i", tmp_path / "*.jsonl", "-o", tmp_path / "out", "--stats", "--resume"

    def rows(*more):
        return json.loads(run(*command, *more)[1])["rows"]

    assert [rows(), rows(), rows("--protect", "damn"), rows("--scores"), rows("--scores")] == [2, 0, 2, 2, 0]
    (tmp_path / "a.jsonl").write_bytes(lines({"text": THREAT}))
    assert rows("--scores") == 1


def test_a_mistyped_path_is_not_sent_to_the_hub(run, monkeypatch):
    monkeypatch.setattr("datasets.load_dataset", load := Mock(side_effect=OSError("No such set")))
    assert ("write hf://data/comments" in run("-i", "data/comments")[2], load.called) == (True, False)
    assert "No such set" in run("-i", "hf://data/comments")[2]
    assert load.call_args.args[0] == "data/comments"
