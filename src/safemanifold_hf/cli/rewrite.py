"""`safemanifold rewrite`."""

import argparse
import os
from typing import TYPE_CHECKING, Any

from ..constants import PLACEHOLDER
from .model import add_fallback_arguments, add_model_arguments, fallback_of, load_model
from .tables import add_file_arguments, add_policy_arguments, add_report_arguments, policy_arguments
from .terminal import say

if TYPE_CHECKING:
    from ..files.workers import Worker

EXAMPLES = """examples:
  safemanifold rewrite "Read the damn manual."
  safemanifold rewrite -i comments.csv -o out.csv --column comment
  safemanifold rewrite -i "chats/*.jsonl.gz" -o civil/ --column "messages[].content" --drop blocked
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
    add_file_arguments(parser, ("unchanged", "rewritten", "unsupported", "blocked", "unchecked", "skipped"))
    shown = add_report_arguments(parser, "changed, flagged for review, or was not checked")
    shown.add_argument("--diff", action="store_true", help="show the edits in colour")
    group = parser.add_argument_group("rewriting")
    add_policy_arguments(group)
    add = group.add_argument
    add("--min-confidence", type=float, metavar="P", help="block a rewrite that is less sure than this, from 0 to 1")
    add("--placeholder", default=PLACEHOLDER, metavar="TEXT", help="stands for a blocked sentence")
    add("--candidates", type=int, metavar="N", help="rewrites to choose among")
    add("--preset", choices=["paper"], help="the paper's own settings: 1,000 steps, and no guard")
    add("--no-guard", action="store_true", help="sample every sentence once, and check nothing")
    add("--projection", choices=["manifold", "none", "random"], help="default: manifold")
    add("--projection-strength", type=float, metavar="ETA", help="from 0 to 1")
    add("--steps", type=int, help="denoising steps")
    add("--guidance-scale", type=float, metavar="SCALE")
    add_fallback_arguments(parser)
    add_model_arguments(parser)
    parser.set_defaults(run=run)


def _worker(args: argparse.Namespace) -> "Worker":
    # oneDNN would keep a kernel for every shape of batch. Those fragment the heap, so memory would grow with the rows.
    os.environ.setdefault("ONEDNN_PRIMITIVE_CACHE_CAPACITY", "0")
    from ..files.workers import CellRewriter
    from ..moderation.policy import read_policy

    policy = read_policy(args.policy) if args.policy else None
    same = ("preset", "min_confidence", "placeholder", "projection", "projection_strength", "guidance_scale")
    arguments = {
        "guard": False if args.no_guard else None,
        "num_candidates": args.candidates,
        "num_inference_steps": args.steps,
    }
    arguments |= {name: getattr(args, name) for name in same} | {"fallback": fallback_of(args)}
    arguments = {name: value for name, value in arguments.items() if value is not None}
    pipe = load_model(args, arguments)
    if getattr(pipe, "guard", True) is None and not (args.no_guard or args.preset):
        say("safemanifold: warning: this model has no guard, so no rewrite is checked.")
    return CellRewriter(pipe, arguments | policy_arguments(args, policy, pipe.categories), args.json or args.diff)


def run(args: argparse.Namespace) -> int:
    from ..files.writing import ADDED
    from .running import Run

    if args.check and (args.no_guard or args.preset):
        raise ValueError("--check needs the guard.")
    return Run(args, _worker, ADDED).all()
