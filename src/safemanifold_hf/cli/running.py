"""From the arguments of `rewrite` or `screen` to a run."""

import argparse
import os
import sys
from collections import deque
from collections.abc import Callable, Iterator, Sequence
from contextlib import nullcontext
from datetime import timedelta
from functools import cached_property
from pathlib import Path
from typing import Any, BinaryIO

from tqdm import tqdm

from ..files.columns import Column, NoTextError
from ..files.job import Job
from ..files.ledger import Ledger
from ..files.output import check_output, claimed, replacing
from ..files.reading import LineStream, format_of
from ..files.results import Result
from ..files.table import Row, Table
from ..files.workers import Worker
from ..files.writing import SCORES, Done, Layout
from .display import Display
from .sources import Task, check_stats, is_launched, refuse_conflicts, source, tasks
from .terminal import say


class Run:
    """The model is loaded once, and only after the inputs have been looked at. `added` are the command's columns."""

    def __init__(
        self, args: argparse.Namespace, load: Callable[[argparse.Namespace], Worker], added: Sequence[str]
    ) -> None:
        refuse_conflicts(args)
        self.args, self.load, self.added, self.tasks = args, load, added, tasks(args)
        check_stats(args, self.tasks)
        every_edit = bool(args.texts) and sys.stdout.isatty() and "rewrite" in added
        self.display = Display(args.json, args.diff, args.check, every_edit, args.drop, args.scores, "rewrite" in added)
        self.rank = int(os.environ.get("RANK", 0)) if is_launched() else 0
        self.ledger = Ledger(Path(args.output)) if len(self.tasks) > 1 and args.output else None

    @cached_property
    def ranks(self) -> Any:
        if not is_launched():
            return None
        from accelerate import PartialState

        state = PartialState(cpu=self.args.device == "cpu", timeout=timedelta(days=7))
        self.args.device = str(state.device)
        return state

    @cached_property
    def worker(self) -> Worker:
        _ = self.ranks  # they choose the device
        worker = self.load(self.args)
        worker.results([])  # a bad setting stops the run before anything is stored
        return worker

    def all(self) -> int:
        args, is_several = self.args, len(self.tasks) > 1
        todo = [task for task in self.tasks if not (args.resume and self._is_finished(task))]
        self.display.left_out["file(s) that were finished before"] = len(self.tasks) - len(todo)
        if is_several:
            todo = self._shards(todo)
            todo.sort(key=lambda task: not (task.output and Job.folder_of(task.output).exists()))  # it may refuse
        for task in todo:
            self.display.file = task.input if is_several else None
            self._one(task)
        if is_launched() and todo:
            self.ranks.destroy_process_group()
        if not self.rank:
            if args.stats:
                self.display.write_stats(args.stats, bool(args.output or args.check) and not (args.json or args.diff))
            elif not args.texts or args.output:
                self.display.summarise()
        return int(args.check and self.display.failures > 0)

    def _shards(self, todo: Sequence[Task]) -> list[Task]:
        """A missing column is an error. An empty shard is not, nor one without the nested text that another has."""
        shards, lacking = [], []
        for task in todo:
            with source(self.args, task.input) as table:
                self.display.left_out["empty file(s)"] += not table.columns
                if table.columns:
                    shards.append(task)
                    try:
                        Column.of(table, self.args.column)
                    except NoTextError as error:
                        lacking.append(error)
        if lacking and len(lacking) == len(shards) and len(todo) == len(self.tasks):
            raise lacking[0]
        return shards

    def _one(self, task: Task) -> None:
        with source(self.args, task.input) as table:
            column = Column.of(table, self.args.column, may_lack_text=len(self.tasks) > 1)
            if task.output and task.output != Path(self.args.output):
                task.output.parent.mkdir(parents=True, exist_ok=True)
            with claimed(task.output) if task.output and not self.rank else nullcontext():
                if task.output and not isinstance(table, LineStream):
                    self._as_job(table, column, task.output)
                else:
                    self._straight(table, column, task.output)
            self.display.left_out.update(table.left_out)

    def _layout(self, table: Table, column: Column, output: Path | None) -> Layout:
        args, format = self.args, "jsonl" if table.format in ("hub", "json", "parquet", "xlsx") else table.format
        format = "json" if table.is_document else format
        format = format_of(output) if output else "txt" if args.texts else format
        if args.scores and format == "txt" and not (args.json or args.diff or args.check):
            raise ValueError("Plain text has no columns for --scores. Write another format, or pass --json.")
        added = [*self.added, *((*SCORES, *self.worker.pipe.categories) if args.scores else ())]
        verdicts = "rewrite" not in added and not args.drop
        layout = Layout(table, column, format, added, args.encoding, args.placeholder, args.escape_formulas, verdicts)
        if output and not self.rank and layout.added_names != added:
            say(f"The input has columns of those names, so ours are: {', '.join(layout.added_names)}.")
        return layout

    def _watched(self, layout: Layout, done: Done) -> Done:
        return self.display.watch(layout.fitted(done, self.args.drop or ()), layout.column)

    def _write(self, layout: Layout, file: BinaryIO, done: Done) -> None:
        layout.write(file, done)
        self.display.escaped += layout.notes["escaped"]

    def _settings(self, job: Job) -> list[Any]:
        """All that a finished output depends on."""
        return [job.identity, *(getattr(self.args, name) for name in ("drop", "scores", "encoding", "escape_formulas"))]

    def _is_finished(self, task: Task) -> bool:
        if not (self.ledger and task.output and task.output in self.ledger) or Job.folder_of(task.output).exists():
            return False
        with source(self.args, task.input) as table:
            column = Column.of(table, self.args.column, may_lack_text=True)
            return self.ledger.has(task.output, self._settings(Job(table, column, task.output, self.worker)))

    def _straight(self, table: Table, column: Column, output: Path | None) -> None:
        """With nothing kept for a resume."""
        args, layout = self.args, self._layout(table, column, output)
        total, worker = None if isinstance(table, LineStream) else sum(1 for _ in table.rows()), self.worker

        def results() -> Iterator[tuple[Row, Result]]:
            quiet = bool(args.texts) or (sys.stdout.isatty() and not args.check and not output)
            with tqdm(total=total, unit=" rows", disable=quiet or None, leave=False) as progress:
                for chunk in table.chunks():
                    yield from zip(chunk, worker.rows(chunk, column), strict=True)
                    sys.stdout.flush()
                    progress.update(len(chunk))

        done = self._watched(layout, results())
        if output:
            if output.exists() and os.path.samestat(output.stat(), os.fstat(0)):
                raise ValueError(f"The output, {output}, is the input. The input is never overwritten.")
            with replacing(output, Path(f"{output.resolve()}.{os.getpid()}.tmp")) as file:
                self._write(layout, file, done)
        elif args.check or args.json or args.diff:
            deque(done, maxlen=0)
        else:
            self._write(layout, sys.stdout.buffer, done)

    def _as_job(self, table: Table, column: Column, output: Path) -> None:
        total, ranks = check_output(table, output), self.ranks
        layout, job = self._layout(table, column, output), Job(table, column, output, self.worker)
        if not self.rank:
            job.start(self.args.resume)
        try:
            if ranks:
                ranks.wait_for_everyone()
            with tqdm(
                total=total, unit=" rows", disable=bool(self.rank) or None, mininterval=1, leave=False
            ) as progress:
                job.work(progress.update, self.rank, ranks.num_processes if ranks else 1)
            if ranks:
                ranks.wait_for_everyone()
            if not self.rank:
                if self.ledger:
                    self.ledger.forget(output)
                with job.finishing() as file:
                    self._write(layout, file, self._watched(layout, job.results()))
                if self.ledger:
                    self.ledger.add(output, self._settings(job))
        except (KeyboardInterrupt, OSError):
            say(f"Stopped. The work so far is in {job.folder}: run this again with --resume.")
            raise
