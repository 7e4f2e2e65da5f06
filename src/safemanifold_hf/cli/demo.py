"""`safemanifold demo`."""

import argparse
from typing import Any

from .model import add_model_arguments, load_pipeline


def add_parser(commands: Any) -> None:
    parser = commands.add_parser("demo", help="serve the demo page on this machine")
    parser.add_argument("--host", default="127.0.0.1", help="default: 127.0.0.1, which only this machine can reach")
    parser.add_argument("--port", type=int, help="default: 7860, or the next that is free")
    add_model_arguments(parser)
    parser.set_defaults(run=run)


def run(args: argparse.Namespace) -> None:
    try:
        from ..demo.page import launch
    except ModuleNotFoundError as error:
        raise OSError(f"The demo needs {error.name}. Install the package with its [demo] extra.") from error
    launch(load_pipeline(args), server_name=args.host, server_port=args.port)
