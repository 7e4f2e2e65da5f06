"""Stops, resumes, memory and several ranks."""

import errno
import os
import subprocess
import sys
import tracemalloc

import pytest
from tiny import launch_two_ranks

from safemanifold_hf.cli import main
from safemanifold_hf.files import table
from safemanifold_hf.files.results import Result
from safemanifold_hf.files.workers import CellRewriter

# With FAIL set, rank 1 is killed at its second chunk. The ranks share a pipe, so each message is one write.
PROGRAM = """
import os, signal, sys
from safemanifold_hf.cli import main
from safemanifold_hf.files import table, workers
table.CHUNK_ROWS, rewrite, calls = 4, workers.CellRewriter.__call__, []
def fragile(self, cells):
    calls.append(cells)
    os.write(1, "rank {RANK} of {WORLD_SIZE};".format_map(os.environ).encode())
    if os.environ["FAIL"] and os.environ["RANK"] == "1" and len(calls) == 2:
        os.kill(os.getpid(), signal.SIGKILL)
    return rewrite(self, cells)
workers.CellRewriter.__call__ = fragile
sys.exit(main())
"""


def write_rows(path, count):
    path.write_text("id,text\n" + "".join(f"{n},Feed the damn cat number {n}.\n" for n in range(count)))


@pytest.fixture
def command(guarded, tmp_path, monkeypatch):
    monkeypatch.setattr(table, "CHUNK_ROWS", 4)
    guarded.save_pretrained(tmp_path / "model")
    write_rows(tmp_path / "in.csv", 22)
    settings = ["--model", tmp_path / "model", "--threshold", "0.6", "--candidates", "1", "-i", tmp_path / "in.csv"]
    return lambda output, *more: ["rewrite", *map(str, [*settings, "-o", tmp_path / output, *more])]


def stop_at(monkeypatch, command, call, error):
    calls, fsync = [], os.fsync

    def failing(descriptor):
        calls.append(descriptor)
        if len(calls) == call:
            raise error
        fsync(descriptor)

    with monkeypatch.context() as patch:
        patch.setattr(os, "fsync", failing)
        return main(command)


@pytest.mark.parametrize(
    ("call", "error", "code", "chunks_left"),
    [(4, KeyboardInterrupt, 130, 4), (8, OSError(errno.ENOSPC, "No space left on device"), 2, 0)],
    ids=["Ctrl-C among the chunks", "a full disk at the output"],
)
def test_a_resume_does_only_what_is_left(command, tmp_path, monkeypatch, call, error, code, chunks_left):
    assert main(command("whole.csv")) == 0
    assert stop_at(monkeypatch, command("out.csv"), call, error) == code
    assert not (tmp_path / "out.csv").exists()
    chunks, rewrite = [], CellRewriter.__call__
    monkeypatch.setattr(CellRewriter, "__call__", lambda self, cells: chunks.append(cells) or rewrite(self, cells))
    assert main(command("out.csv", "--resume")) == 0
    assert len(chunks) == chunks_left
    assert (tmp_path / "out.csv").read_bytes() == (tmp_path / "whole.csv").read_bytes()
    assert not (tmp_path / "out.csv.partial").exists()


def test_a_resume_refuses_another_input_or_other_settings(command, tmp_path, monkeypatch, capsys):
    assert main(command("whole.csv")) == 0  # the first run also writes the engine's cache
    stop_at(monkeypatch, command("out.csv"), 4, KeyboardInterrupt)
    for more, message in [([], "Pass --resume"), (["--resume", "--protect", "cat"], "protect changed")]:
        assert main(command("out.csv", *more)) == 2
        assert message in capsys.readouterr().err
    write_rows(tmp_path / "in.csv", 21)
    assert main(command("out.csv", "--resume")) == 2
    assert "the input changed" in capsys.readouterr().err


def test_ten_times_the_rows_take_no_more_memory(run, tmp_path, monkeypatch):
    monkeypatch.setattr(CellRewriter, "__call__", lambda self, cells: [Result(cell, "unchanged", "") for cell in cells])
    monkeypatch.setattr("safemanifold_hf.SafeManifoldPipeline.identity", lambda self: [])
    peaks = []
    for count in (10, 1500, 15_000):
        write_rows(tmp_path / "in.csv", count)
        tracemalloc.start()
        assert run("-i", tmp_path / "in.csv", "-o", tmp_path / "out.csv")[0] == 0
        peaks.append(tracemalloc.get_traced_memory()[1])
        tracemalloc.stop()
    assert peaks[2] < 1.3 * peaks[1]


def test_no_kernels_pile_up_over_a_file(command):
    environment = os.environ | {"ONEDNN_VERBOSE": "profile_create"}
    environment.pop("ONEDNN_PRIMITIVE_CACHE_CAPACITY", None)
    arguments = [sys.executable, "-m", "safemanifold_hf", *command("out.csv")]
    log = subprocess.run(arguments, env=environment, capture_output=True, text=True, check=True).stdout
    if "cache_miss" not in log:
        pytest.skip("this PyTorch does not use oneDNN")
    assert "cache_hit" not in log


def test_two_ranks_write_what_one_process_writes_even_after_one_fails(command, tmp_path):
    def launch(*more, fail=""):
        environment = os.environ | {"OMP_NUM_THREADS": "1", "CUDA_VISIBLE_DEVICES": "", "FAIL": fail}
        arguments = [*launch_two_ranks(), tmp_path / "program.py", *command("out.csv", *more)]
        return subprocess.run(arguments, env=environment, capture_output=True, text=True, timeout=300)

    (tmp_path / "program.py").write_text(PROGRAM)
    failed = launch(fail="yes")
    assert failed.returncode != 0
    assert "rank 0 of 2" in failed.stdout
    assert not (tmp_path / "out.csv").exists()
    resumed = launch("--resume")
    assert resumed.returncode == 0, resumed.stderr
    assert resumed.stdout.count("rank 1 of 2") == 2
    assert main(command("whole.csv")) == 0
    assert (tmp_path / "out.csv").read_bytes() == (tmp_path / "whole.csv").read_bytes()
