"""`safemanifold export` and `safemanifold push`."""

import argparse
from pathlib import Path
from typing import Any

from .model import add_model_arguments, load_pipeline

HARDWARE = "of the Space, such as cpu-basic (the default), zero-a10g (ZeroGPU) or t4-small"


def add_parser(commands: Any) -> None:
    parser = commands.add_parser("export", help="write a folder that works with no network")
    parser.add_argument("folder", type=Path, metavar="DIR", help="a new or empty folder")
    parser.add_argument("--space", action="store_true", help="write the Space that `push --space` would upload")
    parser.add_argument("--hardware", metavar="NAME", help=HARDWARE)
    add_model_arguments(parser, runs=False)
    parser.set_defaults(run=export)

    parser = commands.add_parser(
        "push",
        help="upload the model and its card, or the demo, to the Hub",
        description="Log in first with `hf auth login`, or set HF_TOKEN.",
    )
    parser.add_argument("repo_id", metavar="ORG/NAME")
    parser.add_argument("--space", action="store_true", help="upload the demo as a Space")
    parser.add_argument(
        "--private", action="store_true", default=None, help="make a private repository, and refuse a public one"
    )
    parser.add_argument("--message", help="of the commit")
    parser.add_argument("--hardware", metavar="NAME", help=HARDWARE)
    add_model_arguments(parser, runs=False)
    parser.set_defaults(run=push)


def export(args: argparse.Namespace) -> None:
    from .. import publishing

    def write(folder: Path) -> None:
        if args.space:
            publishing.write_space(load_pipeline(args), folder, args.hardware)
        else:
            publishing.write_model(load_pipeline(args), folder, args.folder.resolve().name, include_backbone=True)

    publishing.check_hardware(args.hardware, args.space)
    publishing.export(write, args.folder)
    print(args.folder)


def push(args: argparse.Namespace) -> None:
    from huggingface_hub import get_token

    from .. import publishing

    publishing.check_hardware(args.hardware, args.space)
    if get_token() is None:
        raise ValueError("There is no Hub token. Log in with `hf auth login`, or set HF_TOKEN.")
    options = {"space": args.space, "private": args.private, "commit_message": args.message, "hardware": args.hardware}
    print(publishing.push(load_pipeline(args), args.repo_id, **options).commit_url)
