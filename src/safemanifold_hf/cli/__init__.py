"""The `safemanifold` command. Each subcommand imports what it needs only when it runs."""

import argparse
import os
import sys
from collections.abc import Sequence

from .. import __version__
from . import calibrate, demo, evaluate, learn, publish, rewrite, screen, serve
from .terminal import shown


def main(argv: Sequence[str] | None = None) -> int:
    parser = argparse.ArgumentParser(prog="safemanifold", description="Rewrite offensive English into civil English.")
    parser.add_argument("--version", action="version", version=f"%(prog)s {__version__}")
    commands = parser.add_subparsers(required=True, metavar="COMMAND")
    for command in (rewrite, screen, calibrate, serve, learn, evaluate, demo, publish):
        command.add_parser(commands)
    args = parser.parse_args(argv)
    try:
        return args.run(args) or 0
    except BrokenPipeError:  # the reader, such as `head`, has had enough
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
        return 141
    except KeyboardInterrupt:
        return 130
    except (OSError, ValueError, FloatingPointError) as error:
        print(shown(f"safemanifold: error: {error}"), file=sys.stderr)
        return 2
