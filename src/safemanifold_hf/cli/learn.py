"""`safemanifold learn`."""

import argparse
import sys
from pathlib import Path
from typing import Any

from .model import add_model_arguments, load_pipeline
from .tables import add_reading_arguments
from .terminal import shown


def add_parser(commands: Any) -> None:
    parser = commands.add_parser(
        "learn",
        help="adapt the model to a moderator's corrections",
        description="The table has the columns text, action (keep, rewrite, drop or block) and rewrite.",
    )
    parser.add_argument("corrections", type=Path, metavar="FILE", help="20 rows or more")
    parser.add_argument("-o", "--output", type=Path, required=True, metavar="DIR", help="a new or empty folder")
    add_reading_arguments(parser)
    add_model_arguments(parser)
    parser.set_defaults(run=run)


def run(args: argparse.Namespace) -> None:
    from ..learning.corrections import read_corrections

    options = {name: getattr(args, name) for name in ("format", "encoding", "sheet", "header_row")}
    rows = [each._asdict() for each in read_corrections(args.corrections, **options)]
    from .. import publishing

    def write(folder: Path) -> None:
        pipe = load_pipeline(args)
        pipe.set_progress_bar_config(disable=not sys.stderr.isatty(), desc="Learning", leave=False)
        print(shown(str(pipe.learn(rows))))
        publishing.write_model(pipe, folder, args.output.resolve().name)

    publishing.export(write, args.output)
    print(f"Saved the pipeline in {args.output}. Use it with --model.")
