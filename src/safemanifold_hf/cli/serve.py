"""`safemanifold serve`."""

import argparse
import ipaddress
import os
import re
from pathlib import Path
from typing import Any

from .model import add_fallback_arguments, add_model_arguments, fallback_of, load_model

KEYS_VARIABLE = "SAFEMANIFOLD_API_KEYS"


def add_parser(commands: Any) -> None:
    parser = commands.add_parser(
        "serve",
        help="answer moderation requests over HTTP",
        description=f"If {KEYS_VARIABLE} holds keys, with commas between, each request needs one of them.",
    )
    parser.add_argument("--host", default="127.0.0.1", help="default: 127.0.0.1, which only this machine can reach")
    parser.add_argument("--port", type=int, default=8000, help="default: 8000")
    parser.add_argument("--policy", help="a YAML file, a folder of them, or forum, game, children or chatbot")
    parser.add_argument("--shadow", action="store_true", help="let everything pass, and record what was decided")
    parser.add_argument("--log", type=Path, metavar="FILE", help="append each decision to this JSON Lines file")
    parser.add_argument("--log-text", action="store_true", help="put each text and its rewrite in that log too")
    parser.add_argument(
        "--cors-origin", action="append", default=[], metavar="URL", help="let pages of this origin call it; repeatable"
    )
    parser.add_argument("--no-auth", action="store_true", help="listen on another address without API keys")
    parser.add_argument("--max-queue", type=int, default=64, metavar="N", help="requests in each queue (default: 64)")
    add_fallback_arguments(parser)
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
    if args.log_text and not args.log:
        raise ValueError("--log-text needs --log.")
    if wrong := [each for each in args.cors_origin if not re.fullmatch(r"https?://[^/]+/?|\*", each)]:
        raise ValueError(f"--cors-origin is a scheme and a host, as in https://example.com, and not {wrong[0]!r}.")
    os.environ.setdefault("OMP_WAIT_POLICY", "passive")  # or torch's idle threads keep the cores from screening
    try:
        from ..serve.app import create_app, serve
        from ..serve.decisions import Decisions, short_digest
    except ModuleNotFoundError as error:
        raise OSError(f"The service needs {error.name}. Install the package with its [serve] extra.") from error
    policies, fallback = read_policies(args.policy), fallback_of(args)
    decisions = Decisions("", args.log, args.log_text, args.shadow)

    def load() -> Any:
        model, moderators = load_model(args), {}
        decisions.model = short_digest(model.identity())
        for name, policy in policies.items():
            try:
                moderators[name] = model.moderator(policy=policy, fallback=fallback)
            except ValueError as error:
                if args.policy or name == "default":  # an older model may lack a shipped policy's categories
                    raise ValueError(f"The policy {name} cannot be used: {error}") from error
        origins, has_channels = (
            [each.rstrip("/") for each in args.cors_origin],
            bool(args.policy) and Path(args.policy).is_dir(),
        )
        return create_app(moderators, keys, args.max_queue, decisions, origins, has_channels)

    serve(load, args.host, args.port)


def read_policies(source: str | None) -> dict[str, dict[str, Any]]:
    """Return the policies that a request may name. With no `source`, those are the shipped ones."""
    from ..moderation.policy import policies_in, read_policy, shipped_policies

    if source is not None and not Path(source).is_dir():
        return dict.fromkeys(("default", Path(source).stem), read_policy(source))
    if not (files := shipped_policies() if source is None else policies_in(Path(source))):
        raise FileNotFoundError(f"The folder {source} holds no .yaml file.")
    return {"default": {}} | {name: read_policy(path) for name, path in files.items()}
