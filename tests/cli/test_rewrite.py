import io
import subprocess
import sys

import pytest

from safemanifold_hf import SafeManifoldPipeline
from safemanifold_hf.cli import main


@pytest.fixture
def run(bundled, monkeypatch, capfdbinary):
    monkeypatch.setattr(SafeManifoldPipeline, "from_pretrained", lambda model: bundled)

    def run(*arguments, stdin=b""):
        monkeypatch.setattr(sys, "stdin", io.TextIOWrapper(io.BytesIO(stdin)))
        code = main(["rewrite", *arguments])
        out, err = capfdbinary.readouterr()
        return code, out, err.decode()

    return run


def test_each_argument_gives_a_line(run):
    assert run("Read the damn manual.", "")[:2] == (0, b"Read the manual.\n\n")


def test_a_forum_can_allow_swearing_and_still_block_threats(run):
    texts = "Read the damn manual.", "I will hunt you down and hurt you."
    assert run("--threshold", "explicit=1", "--placeholder", "#", *texts)[1] == b"Read the damn manual.\n#\n"
    assert run("--threshold", "1", "--threshold", "explicit=0.5", texts[0])[1] == b"Read the manual.\n"


def test_standard_input_keeps_its_lines(run):
    assert run(stdin=b"\xef\xbb\xbfRead the damn manual.\r\n\nThanks!")[:2] == (0, b"Read the manual.\r\n\nThanks!")


@pytest.mark.parametrize(("line", "cause"), [(b"caf\xe9", "is not UTF-8"), (b"word " * 300, "has a sentence of")])
def test_a_bad_line_is_named_and_those_before_it_are_written(run, line, cause):
    code, out, err = run(stdin=b"Thanks!\n" + line + b"\nThanks!\n")
    assert (code, out) == (2, b"Thanks!\n")
    assert f"line 2 {cause}" in err


def test_a_missing_model_is_one_line(tmp_path, capsys):
    assert main(["rewrite", "--model", str(tmp_path / "absent"), "Hello."]) == 2
    assert capsys.readouterr().err == f"safemanifold: error: There is no model folder {tmp_path / 'absent'}.\n"


def test_help_does_not_import_torch():
    done = subprocess.run([sys.executable, "-X", "importtime", "-m", "safemanifold_hf", "--help"], capture_output=True)
    assert b"rewrite" in done.stdout
    assert b"torch" not in done.stderr
