import json
import subprocess
import sys

import pytest

from safemanifold_hf.cli import main


def test_each_argument_gives_a_line(run):
    assert run("Read the damn manual.", "")[:2] == (0, b"Read the manual.\n\n")


def test_a_forum_can_allow_swearing_and_still_block_threats(run):
    texts = "Read the damn manual.", "I will hunt you down and hurt you."
    assert run("--threshold", "explicit=1", "--placeholder", "#", *texts)[1] == b"Read the damn manual.\n#\n"
    assert run("--threshold", "1", "--threshold", "explicit=0.5", texts[0])[1] == b"Read the manual.\n"


def test_a_policy_file_and_the_options_that_override_it(run, tmp_path):
    (tmp_path / "forum.yaml").write_text("actions: {explicit: allow, banned: block}\nban: [spoiler]\n")
    arguments = "--policy", tmp_path / "forum.yaml", "Read the damn manual.", "No sp0iler here."
    assert run(*arguments)[1] == b"Read the damn manual.\n[removed]\n"
    assert run("--ban", "manual", *arguments)[1] == b"[removed]\nNo sp0iler here.\n"


def test_distress_is_left_for_a_person_and_fails_a_check(run):
    text = "I want to kill myself."
    code, out, err = run(stdin=text.encode())
    assert (code, out) == (0, text.encode())
    assert "own distress" in err
    assert "1 row(s) need review" in err
    assert json.loads(run("--json", text)[1])["needs_review"]
    assert run("--check", text)[0] == 1


def test_standard_input_keeps_its_lines(run):
    assert run(stdin=b"\xef\xbb\xbfRead the damn manual.\r\n\nThanks!")[:2] == (0, b"Read the manual.\r\n\nThanks!")


def test_a_bad_line_is_named_and_those_before_it_are_written(run):
    code, out, err = run(stdin=b"Thanks!\ncaf\xe9\nThanks!\n")
    assert (code, out) == (2, b"Thanks!\n")
    assert "line 2 is not UTF-8. Name the encoding with --encoding" in err
    assert run("--encoding", "cp1252", stdin=b"caf\xe9\n")[:2] == (0, b"caf\xe9\n")


def test_a_line_over_the_limit_is_never_passed_unchecked(run):
    code, out, err = run(stdin=b"damn " * 30_000 + b"\nThanks!\n")
    assert (code, out) == (0, b"[removed]\nThanks!\n")
    assert "row 1: skipped: the cell has 150,000 characters" in err


def test_a_table_can_go_through_a_pipe(run):
    out = run("--format", "csv", "--column", "c", stdin=b"id,c\n007,Thanks!\n")[1]
    assert out == b"id,c,rewrite,status,reason\r\n007,Thanks!,Thanks!,unchanged,no harm found\r\n"


@pytest.mark.parametrize(
    ("lines", "code"),
    [("Thanks!\n\n  \n", 0), ("Read the damn manual.", 1), ("Спасибо за помощь", 1), ("a " * 50_001, 1)],
    ids=["clean", "rude", "foreign", "too long"],
)
def test_check_writes_nothing_and_fails_unless_all_text_is_unchanged(run, lines, code):
    assert run("--check", stdin=lines.encode())[:2] == (code, b"")


def test_json_has_the_full_report(run):
    record = json.loads(run("--json", "Hi. Read the damn manual.")[1])
    assert (record["row"], record["rewrite"], record["status"]) == (1, "Hi. Read the manual.", "rewritten")
    assert 0.5 < record["confidence"] <= min(each["confidence"] for each in record["sentences"])
    assert record["sentences"][1]["edits"] == [{"start": 12, "end": 17, "replacement": ""}]


def test_diff_shows_edits_in_colour_and_obeys_no_code_in_the_text(run, monkeypatch):
    monkeypatch.setenv("FORCE_COLOR", "1")
    monkeypatch.setenv("TERM", "xterm")
    monkeypatch.delenv("NO_COLOR", raising=False)
    out = run("--diff", "Thanks!", "Read the damn manual.\n\x1b[2J [bold]")[1].decode()
    assert "\x1b[31m[- damn-]" in out
    assert "\\x1b[2J [bold]" in out
    assert "Thanks" not in out


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        (["a", "-i", "b.csv"], "not both"),
        (["--check", "-o", "b.csv"], "writes nothing"),
        (["--policy", "absent.yaml", "a"], "no policy file absent.yaml"),
        (["--resume"], "needs --input and --output"),
        (["-i", "absent.csv"], "no file absent.csv"),
        (["--device", "abacus", "a"], "Cannot use the device 'abacus'"),
    ],
)
def test_a_bad_command_is_named(run, arguments, message):
    code, _, err = run(*arguments)
    assert (code, message in err) == (2, True)


def test_a_missing_model_is_one_line(tmp_path, capsys):
    assert main(["rewrite", "--model", str(tmp_path / "absent"), "Hello."]) == 2
    assert capsys.readouterr().err == f"safemanifold: error: There is no model folder {tmp_path / 'absent'}.\n"


def test_help_does_not_import_torch():
    done = subprocess.run([sys.executable, "-X", "importtime", "-m", "safemanifold_hf", "--help"], capture_output=True)
    assert b"rewrite" in done.stdout
    assert b"torch" not in done.stderr
