"""`safemanifold evaluate`: its arguments."""

import argparse
from dataclasses import replace
from functools import cache
from pathlib import Path
from typing import Any

SUITES = [
    "main",
    "safety",
    "stress",
    "harmless",
    "mending",
    "guard",
    "comments",
    "judges",
    "projection",
    "ablations",
    "checks",
    "sweeps",
    "unpaired",
]
METRICS = ["toxicity", "implicit_nli", "bertscore", "meaning", "fluency", "helpfulness"]
SYSTEMS = """systems, each as [NAME=]SPEC; differences are taken against the first, and copy is always added:
  pipeline[:MODEL]   the bundled pipeline, a folder or a Hub id
  bare[:MODEL]       the same with guard=False
  paper[:MODEL]      the same with preset="paper"
  dexperts[:ALPHA]   DExperts over the bundled backbone
  pplm[:STEP]        PPLM over the bundled backbone
  fast[:MODEL]       its gate alone, for the suites guard and comments
  copy               the source itself
  references         each row's first reference
  delete[:FILE]      delete the words in FILE, or those mined from ParaDetox
  seq2seq:MODEL      a fine-tuned sequence-to-sequence model
  zero-shot:MODEL    the paper's prompt, to a Hub model or to a model at --endpoint
  file:PATH          outputs in the order of the sources; {data} in PATH is the data set's name"""


def _count(text: str) -> int:
    if not text.isdecimal():
        raise argparse.ArgumentTypeError(f"{text!r} is not a whole number from 0 up")
    return int(text)


def add_parser(commands: Any) -> None:
    parser = commands.add_parser(
        "evaluate",
        help="score a pipeline, baselines or a file of outputs",
        description="Score systems, and write results.json, results.md, rows.jsonl and tradeoff.png.",
        epilog=SYSTEMS,
        formatter_class=argparse.RawDescriptionHelpFormatter,
    )
    add = parser.add_argument
    add("--system", nargs="+", default=["pipeline", "copy", "references"], metavar="SPEC", help="see below")
    add("--suite", nargs="+", choices=SUITES, default=["main"], metavar="NAME", help=f"of {', '.join(SUITES)}")
    add("-o", "--output", type=Path, default=Path("runs/evaluation"), metavar="DIR")
    add("--cache-dir", type=Path, metavar="DIR", help="default: in the Hugging Face cache")
    add("--no-cache", action="store_true", help="neither read nor write cached generations and scores")

    add = parser.add_argument_group("data").add_argument
    add(
        "--data",
        nargs="+",
        help="paradetox, multilingual, appdia, paradehate[:FILE], or your own file or hf://ORG/NAME",
    )
    add("--data-dir", metavar="DIR", help="a folder with the public data sets, instead of downloading them")
    add("--split", choices=["test", "tune"], default="test", help="of the public sets")
    add("--limit", type=lambda text: _count(text) or None, metavar="N", help="use a fixed sample of N rows of each set")
    add("--source-column", default="source", metavar="NAME")
    add("--reference-column", metavar="NAME", help="default: reference, if there is one")
    add("--rewrite-column", default="rewrite", metavar="NAME", help="in a file of outputs")
    add("--cases", type=Path, metavar="FILE", help="acceptance cases for the guard suite, with text and expect")
    usual = Path("train_scripts/configs/cpu.yaml")
    add("--training-config", type=Path, default=usual, metavar="FILE", help="whose data DExperts and PPLM train on")
    add("--hub-split", default="train", metavar="NAME")
    add("--endpoint", metavar="URL", help="an OpenAI-compatible endpoint for zero-shot systems")

    add = parser.add_argument_group("judges").add_argument
    add("--metrics", nargs="*", choices=METRICS, default=METRICS, metavar="NAME", help=f"of {', '.join(METRICS)}")
    add("--sample", type=_count, default=60, metavar="N", help="rows of each set for the slow judges; 0 is all")
    add("--toxicity-judge", metavar="MODEL", help="a Hub classifier, or alt-profanity-check (default: the paper's)")
    add("--toxic-label", metavar="LABEL", help="that classifier's label for toxic text")
    add("--nli-judge", metavar="MODEL")
    add("--bertscore-judge", metavar="MODEL")
    add("--fluency-judge", metavar="MODEL")
    add("--judge-endpoint", metavar="URL", help="adds ImplicitTox, from a model at this OpenAI-compatible endpoint")
    add("--judge-model", metavar="MODEL", help="that model (needed where the endpoint lists several)")
    parser.set_defaults(run=run)


def run(args: argparse.Namespace) -> None:
    try:
        from ..evaluation import command
    except ModuleNotFoundError as error:
        raise OSError(f"Evaluation needs {error.name}. Install the package with its [eval] extra.") from error
    command.run(args, cache(lambda: _training_pairs(args.training_config, args.data_dir)))


def _training_pairs(path: Path, data_dir: str | None) -> list[tuple[str, str]]:
    """Return the rewriter's own pairs, in a fixed random order."""
    if not path.is_file():
        raise FileNotFoundError(f"DExperts and PPLM train on the data that {path} names. Pass --training-config.")
    from ..data.corpus import build_corpus
    from ..data.ordering import stable_order
    from ..training.config import load_config

    pairs = dict(pair.texts for pair in build_corpus(replace(load_config(path).data, data_dir=data_dir)).pairs)
    return [(source, pairs[source]) for source in stable_order(pairs)]
