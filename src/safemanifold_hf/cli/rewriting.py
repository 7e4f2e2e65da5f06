"""`safemanifold rewrite`: from its arguments to a run."""

import argparse
import os
import shutil
import sys
from collections import deque
from collections.abc import Iterator
from contextlib import contextmanager
from datetime import timedelta
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any, BinaryIO

from tqdm import tqdm

from ..files.job import Job, check_output, replacing
from ..files.reading import LineStream, format_of, open_table
from ..files.results import CellRewriter, Result
from ..files.table import Row, Table
from ..files.writing import ADDED, added_columns, write_table
from .display import Display
from .model import load_pipeline

Done = Iterator[tuple[Row, Result]]


def rewrite(args: argparse.Namespace) -> int:
    _refuse_conflicts(args)
    with _source(args) as table:
        column = table.find(args.column)
        display = Display(column, args.json, args.diff, args.check, bool(args.texts) and sys.stdout.isatty())
        if args.output and not isinstance(table, LineStream):
            if not _run_job(args, table, column, display):
                return 0
        else:
            _run_once(args, table, column, display)
        if not args.texts or args.output:
            display.summarise(table)
        if args.output and added_columns(table) != list(ADDED):
            print(
                f"The input has columns of those names, so ours are: {', '.join(added_columns(table))}.",
                file=sys.stderr,
            )
    return int(args.check and display.failures > 0)


def _is_launched() -> bool:
    return int(os.environ.get("WORLD_SIZE", "1")) > 1


def _refuse_conflicts(args: argparse.Namespace) -> None:
    args.input = None if args.input == "-" else args.input
    args.output = None if args.output == Path("-") else args.output
    for conflict, message in (
        (args.texts and args.input, "Give texts or --input, not both."),
        (args.check and args.output, "--check writes nothing, so it takes no --output."),
        (args.check and args.no_guard, "--check needs the guard."),
        (args.resume and not (args.input and args.output), "--resume needs --input and --output."),
        (_is_launched() and not (args.input and args.output), "Several ranks need --input and --output."),
        (args.column and not (args.input or args.format), "--column needs --input, or --format for standard input."),
    ):
        if conflict:
            raise ValueError(message)


@contextmanager
def _source(args: argparse.Namespace) -> Iterator[Table]:
    """A table on standard input is first copied to a file, because a table is read more than once."""
    options = {name: getattr(args, name) for name in ("encoding", "format", "sheet", "split", "subset")}
    wanted = [args.column] if args.column else []
    stdin: Any = sys.stdin and sys.stdin.buffer
    if args.texts:
        yield Table("the arguments", "arguments", ["text"], lambda: (Row([text]) for text in args.texts))
    elif args.input:
        yield open_table(args.input, wanted, **options)
    elif args.format in (None, "txt"):
        yield LineStream.of(stdin, args.encoding)
    else:
        with TemporaryDirectory() as folder:
            path = Path(folder, f"standard input.{args.format}")
            with path.open("wb") as file:
                shutil.copyfileobj(stdin, file)
            yield open_table(path, wanted, **options)


def _rewriter(args: argparse.Namespace) -> CellRewriter:
    # oneDNN would keep a kernel for every shape of batch. Those fragment the heap, so memory would grow with the rows.
    os.environ.setdefault("ONEDNN_PRIMITIVE_CACHE_CAPACITY", "0")
    from ..moderation.policy import read_policy  # which imports torch

    policy = read_policy(args.policy) if args.policy else None
    pipe = load_pipeline(args)
    if pipe.guard is None and not args.no_guard:
        print("safemanifold: warning: this model has no guard, so no rewrite is checked.", file=sys.stderr)
    threshold = dict(args.threshold)
    if "" in threshold:
        threshold = dict.fromkeys(pipe.config.harm_categories, threshold.pop("")) | threshold
    arguments = {
        "guard": not args.no_guard,
        "threshold": threshold or None,
        "policy": policy,
        "ban": args.ban,
        "min_confidence": args.min_confidence,
        "num_candidates": args.candidates,
        "num_inference_steps": args.steps,
        **{
            name: getattr(args, name)
            for name in ("placeholder", "protect", "projection", "projection_strength", "guidance_scale", "batch_size")
        },
    }
    pipe([], **arguments)  # a bad setting stops the run before anything is stored
    return CellRewriter(pipe, arguments, reports=args.json or args.diff)


def _write(file: BinaryIO, format: str, args: argparse.Namespace, table: Table, column: int, done: Done) -> None:
    write_table(file, format, table, column, done, args.encoding, args.placeholder)


def _run_once(args: argparse.Namespace, table: Table, column: int, display: Display) -> None:
    """Straight through, with nothing kept for a resume."""
    format = "jsonl" if table.format in ("hub", "json", "parquet", "xlsx") else table.format
    format = format_of(args.output) if args.output else "txt" if args.texts else format
    total = None if isinstance(table, LineStream) else sum(1 for _ in table.rows())
    rewriter = _rewriter(args)

    def results() -> Done:
        quiet = bool(args.texts) or (sys.stdout.isatty() and not args.check and not args.output)
        with tqdm(total=total, unit=" rows", disable=quiet or None, leave=False) as progress:
            for chunk in table.chunks():
                yield from zip(chunk, rewriter([row.values[column] for row in chunk]), strict=True)
                sys.stdout.flush()
                progress.update(len(chunk))

    done = display.watch(results())
    if args.output:
        if args.output.exists() and _is_standard_input(args.output):
            raise ValueError(f"The output, {args.output}, is the input. The input is never overwritten.")
        with replacing(args.output, args.output.with_name(f"{args.output.name}.{os.getpid()}.tmp")) as file:
            _write(file, format, args, table, column, done)
    elif args.check or args.json or args.diff:
        deque(done, maxlen=0)
    else:
        _write(sys.stdout.buffer, format, args, table, column, done)


def _is_standard_input(path: Path) -> bool:
    return os.path.samestat(path.stat(), os.fstat(0))


def _run_job(args: argparse.Namespace, table: Table, column: int, display: Display) -> bool:
    """Whether this is the rank that writes the output."""
    total, state = check_output(table, args.output), None
    if _is_launched():
        from accelerate import PartialState

        state = PartialState(cpu=args.device == "cpu", timeout=timedelta(days=7))
        args.device = str(state.device)
    rank, ranks = (state.process_index, state.num_processes) if state else (0, 1)
    job = Job(table, column, args.output, _rewriter(args))
    if not rank:
        job.start(args.resume)
    try:
        if state:
            state.wait_for_everyone()
        with tqdm(total=total, unit=" rows", disable=bool(rank), mininterval=1, leave=False) as progress:
            job.work(progress.update, rank, ranks)
        if state:
            state.wait_for_everyone()
            state.destroy_process_group()
        if not rank:
            with job.finishing() as file:
                _write(file, format_of(args.output), args, table, column, display.watch(job.results()))
    except (KeyboardInterrupt, OSError):
        print(f"Stopped. The work so far is in {job.folder}: run this again with --resume.", file=sys.stderr)
        raise
    return not rank
