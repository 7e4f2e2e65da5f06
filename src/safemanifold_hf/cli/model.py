"""The arguments that choose a model and where it runs."""

import argparse
import sys
from collections.abc import Iterable
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from ..pipeline import SafeManifoldPipeline
    from ..rewriter import Rewriter
    from ..screener import Screener

DTYPES = {"fp32": "float32", "bf16": "bfloat16", "fp16": "float16"}


def add_model_arguments(parser: argparse.ArgumentParser, runs: bool = True) -> None:
    add = parser.add_argument_group("model").add_argument
    add("--model", help="a folder or Hub id (default: the bundled model)")
    add("--manifold", metavar="MODEL", help="take the manifold from this other folder or Hub id")
    if runs:
        add("--device", default="cpu", help="cpu (the default), cuda, cuda:1, mps ...")
        add(
            "--precision",
            choices=["auto", "int8", *DTYPES],
            default="auto",
            help="auto is int8 on a CPU, and otherwise fp32",
        )
    else:
        parser.set_defaults(device="cpu", precision="fp32")


def quieten() -> None:
    from huggingface_hub.utils import disable_progress_bars

    if not sys.stderr.isatty():
        disable_progress_bars()


def is_usual(args: argparse.Namespace) -> bool:
    """Whether the model is to run as it was saved, in int8 on the CPU."""
    return args.device == "cpu" and args.precision in ("auto", "int8") and not args.manifold


def load_model(args: argparse.Namespace, options: Iterable[str] = ()) -> "Rewriter | SafeManifoldPipeline":
    """Return the lightest thing that can rewrite with `options` of these names."""
    from ..rewriter import load_rewriter

    quieten()
    return (load_rewriter(args.model, options) if is_usual(args) else None) or load_pipeline(args)


def load_for_screening(args: argparse.Namespace) -> "Screener | SafeManifoldPipeline":
    from ..screener import load_screener

    quieten()
    return load_screener(args.model, fast=args.fast) if is_usual(args) else load_pipeline(args)


def add_fallback_arguments(parser: argparse.ArgumentParser) -> None:
    about = "Send the sentences that the model is unsure of to your own. Its key is read from SAFEMANIFOLD_API_KEY."
    add = parser.add_argument_group("fallback", about).add_argument
    add("--fallback-endpoint", metavar="URL", help="of an OpenAI-compatible server, as in http://127.0.0.1:8080/v1")
    add("--fallback-model", metavar="NAME")
    add("--fallback-timeout", type=float, default=10, metavar="SECONDS", help="default: 10")


def fallback_of(args: argparse.Namespace) -> Any:
    if not (args.fallback_endpoint or args.fallback_model):
        return None
    if not (args.fallback_model and (args.fallback_endpoint or "").startswith(("http://", "https://"))):
        raise ValueError("A fallback needs --fallback-model, and a --fallback-endpoint that begins with http or https.")
    try:
        from ..endpoint import EndpointFallback
    except ModuleNotFoundError as error:
        raise OSError(f"A fallback needs {error.name}. Install the package with its [fallback] extra.") from error
    return EndpointFallback(args.fallback_endpoint, args.fallback_model, args.fallback_timeout)


def load_pipeline(args: argparse.Namespace) -> "SafeManifoldPipeline":
    import torch
    from transformers.utils.logging import disable_progress_bar

    from ..pipeline import SafeManifoldPipeline

    try:
        device = torch.empty(0, device=args.device).device
    except (RuntimeError, AssertionError, ImportError) as error:
        raise ValueError(f"Cannot use the device {args.device!r}: {str(error).splitlines()[0]}") from error
    if args.precision == "int8" and device.type != "cpu":
        raise ValueError("--precision int8 is for the CPU. Use fp16 or bf16 on another device.")
    if not sys.stderr.isatty():
        disable_progress_bar()
    quieten()
    options = {"manifold": args.manifold} if args.manifold else {}
    dtype = getattr(torch, DTYPES[args.precision]) if args.precision in DTYPES else None
    int8 = True if args.precision == "int8" else None
    pipe = SafeManifoldPipeline.from_pretrained(args.model, dtype=dtype, int8=int8, **options)
    return pipe.to(device, silence_dtype_warnings=True)
