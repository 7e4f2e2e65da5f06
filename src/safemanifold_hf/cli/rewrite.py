"""`safemanifold rewrite`: its arguments."""

import argparse
import codecs
from pathlib import Path
from typing import Any

from ..constants import PLACEHOLDER
from ..files.reading import FORMATS
from .model import add_model_arguments

EXAMPLES = """examples:
  safemanifold rewrite "Read the damn manual."
  safemanifold rewrite -i comments.csv -o out.csv --column comment
  safemanifold rewrite --check -i posts.jsonl
  tail -f chat.log | safemanifold rewrite --diff"""


def add_parser(commands: Any) -> None:
    parser = commands.add_parser(
        "rewrite",
        help="rewrite texts, a file or a Hub data set",
        description="Rewrite the arguments, a table's column, or each line of standard input.",
        epilog=EXAMPLES,
        formatter_class=argparse.RawDescriptionHelpFormatter,
    )
    parser.add_argument("texts", nargs="*", metavar="TEXT")

    add = parser.add_argument_group("files").add_argument
    add("-i", "--input", metavar="FILE", help=f"{', '.join(FORMATS)}, or a Hub data set (default: standard input)")
    add("-o", "--output", type=Path, metavar="FILE", help="its ending gives the format (default: standard output)")
    add("--column", metavar="NAME", help="default: text, or the only column")
    add("--format", choices=FORMATS, help="of the input, if its name does not tell")
    add("--encoding", type=_encoding, metavar="NAME", help="of CSV and text, in and out (default: utf-8)")
    add("--sheet", metavar="NAME", help="of a workbook (default: the first that has the column)")
    add("--split", default="train", metavar="NAME", help="of a Hub data set (default: train)")
    add("--subset", metavar="NAME", help="of a Hub data set")
    add("--resume", action="store_true", help="finish a run that was stopped")

    group = parser.add_argument_group("reports")
    group.add_argument(
        "--check", action="store_true", help="write nothing; exit with 1 if any text is changed, or flagged for review"
    )
    add = group.add_mutually_exclusive_group().add_argument
    add("--json", action="store_true", help="print each row's full report as a line of JSON")
    add("--diff", action="store_true", help="show the edits in colour")

    add = parser.add_argument_group("rewriting").add_argument
    add("--policy", type=Path, metavar="FILE", help="a community's rules, in YAML; the options below override it")
    add("--ban", action="append", metavar="TERM", help="always count this as harm; repeatable")
    add("--protect", action="append", metavar="TERM", help="never edit this; repeatable")
    add(
        "--threshold",
        action="append",
        type=_threshold,
        default=[],
        metavar="[CATEGORY=]T",
        help="from 0 (strictest) to 1 (allow all), overall or for one category, as in explicit=1; repeatable",
    )
    add("--min-confidence", type=float, metavar="P", help="block a rewrite that is less sure than this, from 0 to 1")
    add("--placeholder", default=PLACEHOLDER, metavar="TEXT", help="stands for a blocked sentence")
    add("--candidates", type=int, metavar="N", help="rewrites to choose among")
    add("--no-guard", action="store_true", help="sample every sentence once, and check nothing")
    add("--projection", choices=["manifold", "none", "random"], default="manifold")
    add("--projection-strength", type=float, metavar="ETA", help="from 0 to 1")
    add("--steps", type=int, help="denoising steps")
    add("--guidance-scale", type=float, metavar="SCALE")
    add("--batch-size", type=int, default=64, metavar="N", help="sentences in one pass")
    add_model_arguments(parser)
    parser.set_defaults(run=run)


def _threshold(text: str) -> tuple[str, float]:
    category, _, value = text.rpartition("=")
    try:
        return category, float(value)
    except ValueError:
        raise argparse.ArgumentTypeError(f"{value!r} is not a number") from None


def _encoding(name: str) -> str:
    try:
        "x".encode(name)
    except LookupError:
        raise argparse.ArgumentTypeError(f"{name!r} is not a text encoding") from None
    return codecs.lookup(name).name


def run(args: argparse.Namespace) -> int:
    from .rewriting import rewrite

    return rewrite(args)
