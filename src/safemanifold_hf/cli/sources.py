"""Which tables a command reads, and where each one's result goes."""

import argparse
import glob
import os
import shutil
import sys
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any, NamedTuple

from ..files.reading import LineStream, format_of, open_table
from ..files.table import Row, Table


class Task(NamedTuple):
    """`None` is standard input or the arguments, and standard output."""

    input: str | None
    output: Path | None


def is_launched() -> bool:
    return int(os.environ.get("WORLD_SIZE", "1")) > 1


def refuse_conflicts(args: argparse.Namespace) -> None:
    args.input = None if args.input == ["-"] else args.input
    args.output = None if args.output == "-" else args.output
    for conflict, message in (
        (args.texts and args.input, "Give texts or --input, not both."),
        (args.check and args.output, "--check writes nothing, so it takes no --output."),
        (args.resume and not (args.input and args.output), "--resume needs --input and --output."),
        (is_launched() and not (args.input and args.output), "Several ranks need --input and --output."),
        (args.column and not (args.input or args.format), "--column needs --input, or --format for standard input."),
    ):
        if conflict:
            raise ValueError(message)


def _matches(name: str) -> list[str]:
    if Path(name).exists() or not glob.has_magic(name):
        return [name]
    if found := sorted(each for each in glob.glob(name, recursive=True) if Path(each).is_file()):  # noqa: PTH207
        return found
    raise FileNotFoundError(f"No file matches {name}.")


def tasks(args: argparse.Namespace) -> list[Task]:
    """In a folder, each output has its input's name, below the folder that all the inputs share."""
    inputs = list(dict.fromkeys(each for name in args.input or () for each in _matches(name)))
    output = None if args.output is None else Path(args.output)
    is_several = len(inputs) > 1 or inputs != (args.input or [])
    if output is None and len(inputs) > 1 and not (args.check or args.json or args.diff):
        raise ValueError("Several inputs need a folder as --output.")
    if output is None or not inputs or not (is_several or output.is_dir() or args.output.endswith(("/", os.sep))):
        return [Task(each, output) for each in inputs] or [Task(None, output)]
    if output.is_file() or (
        not output.exists() and output.suffix.lower() in (".csv", ".json", ".jsonl", ".parquet", ".xlsx", ".gz")
    ):
        raise ValueError(f"{output} must be a folder, because each input gets an output of its own.")
    if missing := [name for name in inputs if not Path(name).is_file()]:
        raise FileNotFoundError(f"There is no file {missing[0]}.")
    paths = [Path(os.path.abspath(name)) for name in inputs]  # noqa: PTH100  (a link keeps its own name)
    shared = os.path.commonpath([path.parent for path in paths])
    made = [
        Task(name, output / _written_as(path.relative_to(shared), args.format))
        for name, path in zip(inputs, paths, strict=True)
    ]
    outputs = {task.output.resolve() for task in made if task.output}
    if len(outputs) < len(made) or outputs & {path.resolve() for path in paths}:
        raise ValueError(f"An output in {output} would replace an input or another output. Choose another folder.")
    return made


def _written_as(path: Path, format: str | None) -> Path:
    """A name that does not tell the format gets an ending that does."""
    try:
        return path if format in (None, format_of(path)) else path.with_name(f"{path.name}.{format}")
    except ValueError:
        return path.with_name(f"{path.name}.{format or 'jsonl'}")


def check_stats(args: argparse.Namespace, todo: list[Task]) -> None:
    if args.stats not in (None, "-"):
        path = Path(args.stats).resolve()
        if path.is_dir() or not path.parent.is_dir() or path in [Path(n).resolve() for task in todo for n in task if n]:
            raise ValueError(f"Cannot write {args.stats}: it must be a file of its own, in a folder that exists.")


@contextmanager
def source(args: argparse.Namespace, name: str | None) -> Iterator[Table]:
    """A table on standard input is first copied to a file, because a table is read more than once."""
    options = {name: getattr(args, name) for name in ("encoding", "format", "sheet", "split", "subset", "header_row")}
    wanted = [args.column] if args.column else []
    stdin: Any = sys.stdin and sys.stdin.buffer
    if args.texts:
        yield Table("the arguments", "arguments", ["text"], lambda: (Row([text]) for text in args.texts))
    elif name:
        yield open_table(name, wanted, **options)
    elif args.format in (None, "txt"):
        yield LineStream.of(stdin, args.encoding)
    else:
        with TemporaryDirectory() as folder:
            path = Path(folder, f"standard input.{args.format}")
            with path.open("wb") as file:
                shutil.copyfileobj(stdin, file)
            yield open_table(path, wanted, **options)
