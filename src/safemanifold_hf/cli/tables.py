"""The arguments that `rewrite` and `screen` share."""

import argparse
import codecs
from collections.abc import Sequence
from typing import Any

from ..files.header import NO_HEADER
from ..files.reading import FORMATS


def add_file_arguments(parser: argparse.ArgumentParser, statuses: Sequence[str]) -> None:
    def some_statuses(text: str) -> list[str]:
        if unknown := set(text.split(",")) - set(statuses):
            raise argparse.ArgumentTypeError(f"{min(unknown)!r} is not one of {', '.join(statuses)}")
        return text.split(",")

    parser.add_argument("texts", nargs="*", metavar="TEXT")
    group = parser.add_argument_group("files")
    add = group.add_argument
    kinds = f"{', '.join(FORMATS)}, also as .gz or .zst; a glob; or hf://ORG/NAME"
    add("-i", "--input", action="extend", nargs="+", metavar="FILE", help=f"{kinds} (default: standard input)")
    add("-o", "--output", metavar="FILE", help="its ending gives the format; a folder for several inputs")
    add("--column", metavar="NAME", help="default: text, or the only one. It may be nested, as in messages[].content")
    add_reading_arguments(group)
    add("--split", default="train", metavar="NAME", help="of a Hub data set (default: train)")
    add("--subset", metavar="NAME", help="of a Hub data set")
    add(
        "--drop",
        action="extend",
        type=some_statuses,
        default=[],
        metavar="STATUS",
        help="leave out such rows; repeatable",
    )
    add("--scores", action="store_true", help="add confidence, needs_review, review_reasons, urgent and each category")
    add(
        "--escape-formulas",
        action=argparse.BooleanOptionalAction,
        default=True,
        help="in CSV, put an apostrophe before what a spreadsheet would run; without it your own columns stay exact",
    )
    add("--resume", action="store_true", help="finish a run that was stopped")


def add_reading_arguments(group: Any) -> None:
    add = group.add_argument
    add("--header-row", type=_row, metavar="N", help="of CSV or a workbook, counted from 1")
    about = "the first row is data. Each line is a text, unless --column gives a column's number"
    add("--no-header", action="store_const", const=NO_HEADER, dest="header_row", help=about)
    add("--format", choices=FORMATS, help="of the input, if its name does not tell")
    add("--encoding", type=_encoding, metavar="NAME", help="of CSV and text, in and out (default: utf-8)")
    add("--sheet", metavar="NAME", help="of a workbook (default: the first visible one that has the column)")


def add_report_arguments(parser: argparse.ArgumentParser, check: str) -> Any:
    """Returns the group of those that take standard output."""
    group = parser.add_argument_group("reports")
    group.add_argument("--check", action="store_true", help=f"write nothing; exit with 1 if any text is {check}")
    group.add_argument("--stats", nargs="?", const="-", metavar="FILE", help="give the closing counts as JSON")
    shown = group.add_mutually_exclusive_group()
    shown.add_argument("--json", action="store_true", help="print each row's full report as a line of JSON")
    return shown


def add_policy_arguments(group: Any) -> None:
    add = group.add_argument
    add("--policy", help="a YAML file, or forum, game, children or chatbot; the options below override it")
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
    add("--batch-size", type=int, default=64, metavar="N", help="sentences in one pass")


def policy_arguments(args: argparse.Namespace, policy: Any, categories: Sequence[str]) -> dict[str, Any]:
    threshold = dict(args.threshold)
    if "" in threshold:
        threshold = dict.fromkeys(categories, threshold.pop("")) | threshold
    given = {name: getattr(args, name) for name in ("ban", "protect", "batch_size")}
    return {"threshold": threshold or None, "policy": policy, **given}


def _row(text: str) -> int:
    if not text.isdecimal() or not 0 < int(text) < 10**6:
        raise argparse.ArgumentTypeError(f"{text!r} is not a row's number, counted from 1")
    return int(text)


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
