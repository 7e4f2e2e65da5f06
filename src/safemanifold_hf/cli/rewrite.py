"""`safemanifold rewrite`: texts from the arguments or from standard input."""

import argparse
import sys
from collections.abc import Callable, Iterable
from itertools import islice
from typing import Any

from ..errors import TextTooLongError

LINES_AT_ONCE = 256


def add_parser(commands: Any) -> None:
    parser = commands.add_parser("rewrite", help="rewrite texts", description="Print one rewrite for each text.")
    parser.add_argument("texts", nargs="*", metavar="TEXT", help="without any, each line of standard input")
    parser.add_argument("--model", help="a folder or Hub id (default: the bundled model)")
    parser.add_argument("--protect", action="append", default=[], metavar="TERM", help="never edit this; repeatable")
    parser.add_argument(
        "--threshold",
        action="append",
        type=_threshold,
        default=[],
        metavar="[CATEGORY=]T",
        help="from 0 (strictest) to 1 (allow all), overall or for one category, as in explicit=1; repeatable",
    )
    parser.add_argument("--placeholder", default="[removed]", metavar="TEXT", help="stands for a blocked sentence")
    parser.add_argument("--candidates", type=int, metavar="N", help="rewrites to try before blocking")
    parser.add_argument("--no-guard", action="store_true", help="sample every sentence once, and check nothing")
    parser.add_argument("--projection", choices=["manifold", "none", "random"], default="manifold")
    parser.add_argument("--projection-strength", type=float, metavar="ETA", help="from 0 to 1")
    parser.add_argument("--steps", type=int, help="denoising steps")
    parser.add_argument("--guidance-scale", type=float, metavar="SCALE")
    parser.add_argument("--batch-size", type=int, default=64, metavar="N", help="sentences in one pass")
    parser.set_defaults(run=run)


def _threshold(text: str) -> tuple[str, float]:
    category, _, value = text.rpartition("=")
    try:
        return category, float(value)
    except ValueError:
        raise argparse.ArgumentTypeError(f"{value!r} is not a number") from None


def run(args: argparse.Namespace) -> None:
    from transformers.utils.logging import disable_progress_bar

    from ..pipeline import SafeManifoldPipeline

    if not sys.stderr.isatty():
        disable_progress_bar()
    pipe = SafeManifoldPipeline.from_pretrained(args.model)
    if pipe.guard is None and not args.no_guard:
        print("safemanifold: warning: this model has no guard, so no rewrite is checked.", file=sys.stderr)
    threshold = dict(args.threshold)
    if "" in threshold:
        threshold = dict.fromkeys(pipe.config.harm_categories, threshold.pop("")) | threshold

    def rewrite(texts: list[str]) -> list[str]:
        return pipe(
            texts,
            guard=not args.no_guard,
            threshold=threshold or None,
            num_candidates=args.candidates,
            placeholder=args.placeholder,
            protect=args.protect,
            projection=args.projection,
            projection_strength=args.projection_strength,
            num_inference_steps=args.steps,
            guidance_scale=args.guidance_scale,
            batch_size=args.batch_size,
        ).texts

    if args.texts:
        print(*rewrite(args.texts), sep="\n")
    else:
        _rewrite_lines(sys.stdin.buffer, rewrite, 1 if sys.stdin.isatty() else LINES_AT_ONCE)


def _rewrite_lines(stream: Iterable[bytes], rewrite: Callable[[list[str]], list[str]], at_once: int) -> None:
    """Line endings pass through the pipeline like any other space around a sentence."""
    numbered = enumerate(stream, 1)
    while chunk := list(islice(numbered, at_once)):
        lines, failure = [], None
        for number, line in chunk:
            try:
                lines.append(line.decode("utf-8-sig"))
            except UnicodeDecodeError:
                failure = f"line {number} is not UTF-8."
                break
        try:
            rewrites = rewrite(lines)
        except TextTooLongError as error:
            rewrites, failure = rewrite(lines[: error.index]), f"line {chunk[error.index][0]} {error.problem}"
        sys.stdout.buffer.write("".join(rewrites).encode())
        sys.stdout.buffer.flush()
        if failure:
            raise ValueError(f"{failure} Only the lines before it were written.")
