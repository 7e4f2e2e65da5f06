"""`safemanifold screen`."""

import argparse
from typing import TYPE_CHECKING, Any

from .model import add_model_arguments, load_for_screening
from .tables import add_file_arguments, add_policy_arguments, add_report_arguments, policy_arguments

if TYPE_CHECKING:
    from ..files.workers import Worker


def add_parser(commands: Any) -> None:
    parser = commands.add_parser(
        "screen",
        help="find harm, and rewrite nothing",
        description="Give each text the status flagged, passed or unsupported. With --drop, plain text is filtered.",
    )
    add_file_arguments(parser, ("flagged", "passed", "unsupported", "skipped"))
    add_report_arguments(parser, "flagged, or was not checked")
    group = parser.add_argument_group("screening")
    add_policy_arguments(group)
    group.add_argument("--fast", action="store_true", help="let the small gate decide alone, and download no BART")
    add_model_arguments(parser)
    parser.set_defaults(run=run, diff=False, placeholder="")


def _worker(args: argparse.Namespace) -> "Worker":
    from ..files.workers import CellScreener
    from ..moderation.policy import read_policy

    policy = read_policy(args.policy) if args.policy else None
    model = load_for_screening(args)
    return CellScreener(model, policy_arguments(args, policy, model.categories) | {"fast": args.fast}, args.json)


def run(args: argparse.Namespace) -> int:
    from .running import Run

    return Run(args, _worker, ("status", "reason")).all()
