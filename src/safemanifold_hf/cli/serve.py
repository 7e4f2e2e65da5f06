"""`safemanifold serve`."""

import argparse
import ipaddress
import os
from typing import Any

from .model import add_model_arguments, load_model

KEYS_VARIABLE = "SAFEMANIFOLD_API_KEYS"


def add_parser(commands: Any) -> None:
    parser = commands.add_parser(
        "serve",
        help="answer moderation requests over HTTP",
        description=f"If {KEYS_VARIABLE} holds keys, with commas between, each request needs one of them.",
    )
    parser.add_argument("--host", default="127.0.0.1", help="default: 127.0.0.1, which only this machine can reach")
    parser.add_argument("--port", type=int, default=8000, help="default: 8000")
    parser.add_argument("--policy", metavar="FILE", help="a community's rules, in YAML")
    parser.add_argument("--no-auth", action="store_true", help="listen on another address without API keys")
    parser.add_argument("--max-queue", type=int, default=64, metavar="N", help="requests in each queue (default: 64)")
    add_model_arguments(parser)
    parser.set_defaults(run=run)


def is_loopback(host: str) -> bool:
    try:
        return ipaddress.ip_address(host).is_loopback
    except ValueError:
        return host == "localhost"


def run(args: argparse.Namespace) -> None:
    keys = [key.strip() for key in os.environ.get(KEYS_VARIABLE, "").split(",") if key.strip()]
    if not (keys or args.no_auth or is_loopback(args.host)):
        raise ValueError(f"Others could reach {args.host!r}. Put API keys in {KEYS_VARIABLE}, or pass --no-auth.")
    if not 0 <= args.port < 2**16 or args.max_queue < 1:
        raise ValueError("--port must be from 0 to 65535, and --max-queue at least 1.")
    os.environ.setdefault("OMP_WAIT_POLICY", "passive")  # or torch's idle threads keep the cores from screening
    try:
        from ..serve.app import serve
    except ModuleNotFoundError as error:
        raise OSError(f"The service needs {error.name}. Install the package with its [serve] extra.") from error
    serve(lambda: load_model(args).moderator(policy=args.policy), args.host, args.port, keys, args.max_queue)
