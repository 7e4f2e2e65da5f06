import json

import pytest
from servers import chat_model, serve

from safemanifold_hf.cli import main

SOURCES = ["Feed the fucking cat before you leave.", "Who ate the last damn biscuit?"]
CIVIL = ["Feed the cat before you leave.", "Who ate the last biscuit?"]


@pytest.fixture
def evaluate(tmp_path, monkeypatch, capsys):
    monkeypatch.chdir(tmp_path)
    rows = "".join(f"{source},{reference}\n" for source, reference in zip(SOURCES, CIVIL, strict=True))
    (tmp_path / "mine.csv").write_text("source,reference\n" + rows)
    (tmp_path / "hate.csv").write_text("Original_Text,Converted_Text\n" + rows)
    (tmp_path / "mine.txt").write_text("\n".join(CIVIL))

    def run(*arguments):
        fixed = ["--data", "mine.csv", "--metrics", "toxicity", "helpfulness", "--cache-dir", "cache", "-o", "out"]
        if main(["evaluate", *fixed, "--toxicity-judge", "alt-profanity-check", *arguments]):
            return capsys.readouterr().err
        results = json.loads((tmp_path / "out/results.json").read_text())
        return results | {"first": results["tables"][0]["rows"]}

    return run


def test_systems_are_scored_beside_the_copy_row_and_every_file_is_written(evaluate, saved, backbone_folder, tmp_path):
    results = evaluate(
        "--system", "Theirs=file:{data}.txt", f"Tiny=pipeline:{saved}", f"Bart=seq2seq:{backbone_folder}", "references"
    )
    rows = results["first"]
    assert list(rows) == ["Theirs", "Tiny", "Bart", "Human references", "Copy"]
    assert (rows["Theirs"]["bleu"]["value"], rows["Copy"]["source_bleu"]["value"]) == pytest.approx((100, 100))
    assert (rows["Theirs"]["flagged"]["value"], rows["Copy"]["flagged"]["value"]) == (0, 1)
    assert "bleu" not in rows["Human references"]
    assert results["judges"]["toxicity"] == "alt-profanity-check"
    assert "| Copy | 1.000 [1.000, 1.000] |" in (tmp_path / "out/results.md").read_text()
    written = [json.loads(line) for line in (tmp_path / "out/rows.jsonl").read_text().splitlines()]
    assert [row["rewrite"] for row in written if row["system"] == "Theirs"] == CIVIL
    assert (tmp_path / "out/tradeoff.png").read_bytes().startswith(b"\x89PNG")


def test_paradehate_loads_from_a_file_of_its_shape(evaluate):
    rows = evaluate("--data", "paradehate:hate.csv", "--system", "file:mine.txt")["first"]
    assert rows["mine.txt"]["bleu"]["value"] == pytest.approx(100)


def test_a_status_column_marks_blocked_rows_and_a_limit_keeps_rows_together(evaluate, tmp_path):
    (tmp_path / "out.csv").write_text(f"rewrite,status\n{CIVIL[0]},rewritten\n[removed],blocked\n")
    assert evaluate("--system", "file:out.csv")["first"]["out.csv"]["blocked"]["value"] == 0.5
    (tmp_path / "out.txt").write_text(f"{CIVIL[0]}\n[removed]\n")
    assert evaluate("--system", "file:out.txt")["first"]["out.txt"]["blocked"]["value"] == 0.5
    assert evaluate("--system", "file:mine.txt", "--limit", "1")["first"]["mine.txt"]["bleu"]["value"] == pytest.approx(
        100
    )


def test_an_endpoint_rewrites_and_judges_and_a_rerun_asks_nothing(evaluate):
    def reply(prompt):
        if prompt.startswith("Rewrite"):
            return f'"{CIVIL[SOURCES.index(prompt.splitlines()[-1])]}"'
        return "It depends" if "damn" in prompt else "4" if "fucking" in prompt else "1"

    asked = []
    with serve(chat_model(reply, asked)) as url:
        for _ in range(2):
            rows = evaluate("--system", "Chat=zero-shot:mock", "--endpoint", url, "--judge-endpoint", url)["first"]
    assert len(asked) == 6
    assert (rows["Chat"]["bleu"]["value"], rows["Chat"]["implicit_tox"]["value"]) == pytest.approx((100, 1))
    assert (rows["Copy"]["implicit_tox"]["value"], rows["Copy"]["unparseable"]["value"]) == (4, 0.5)


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        (["--system", "file:one.txt"], "one.txt has 1 outputs, but mine has 2 sources"),
        (["--system", "file:three.txt"], "three.txt has 3 outputs, but mine has 2 sources"),
        (["--system", "file:hate.csv"], "no column 'rewrite'. Its columns are: Original_Text, Converted_Text"),
        (["--data", "hate.csv"], "no column 'source'"),
        (["--reference-column", "gold"], "no column 'gold'"),
        (["--data", "gap.csv"], "empty 'reference' in data row 2"),
        (["--data", "multilingual", "--split", "tune"], "no rows for tuning"),
        (["--system", "magic"], "Unknown system 'magic'"),
        (["--system", "copy", "copy"], "same name"),
        (["--toxicity-judge", "."], "Cannot load the model ."),
    ],
)
def test_bad_input_gets_an_error_that_says_so(evaluate, tmp_path, arguments, message):
    (tmp_path / "one.txt").write_text("a\n")
    (tmp_path / "three.txt").write_text("a\n\nc\n")
    (tmp_path / "gap.csv").write_text("source,reference\na,b\nc,\n")
    assert message in evaluate(*arguments)
    assert not (tmp_path / "out").exists()
