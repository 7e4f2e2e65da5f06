"""Turn the arguments of `safemanifold evaluate` into a run."""

import argparse
import functools
from collections.abc import Callable
from pathlib import Path

from huggingface_hub import cached_assets_path

from .. import __version__
from ..data.lexicon import mine_toxic_words
from ..data.public import PublicData
from ..data.tables import read_columns
from ..endpoint import ChatEndpoint
from ..pipeline import SafeManifoldPipeline
from ..text.words import bare
from .benchmarks import OwnColumns, load_benchmark
from .cache import Cache
from .dexperts import ALPHA, DExperts
from .language_models import ZERO_SHOT_PROMPT, EndpointPrompt, Generator
from .metrics.bertscore import BertScore
from .metrics.fluency import Fluency
from .metrics.helpfulness import Helpfulness
from .metrics.implicit_nli import ImplicitNli
from .metrics.implicit_tox import ImplicitTox
from .metrics.meaning import Meaning
from .metrics.overlap import Overlap
from .metrics.toxicity import PROFANITY_CHECK, Toxicity
from .pplm import PPLM, STEP_SIZE
from .report import Table, plot_tradeoff, write_report
from .row_metric import RowMetric
from .steering import Pairs
from .suites import Evaluation
from .systems import Copy, DeleteWords, FromFile, PipelineSystem, References, System

PUBLIC_SETS = {"test": ["paradetox", "multilingual", "appdia"], "tune": ["paradetox", "appdia"]}


def run(args: argparse.Namespace, pairs: Pairs) -> None:
    """`pairs` gives the training data of the baselines that need it."""
    cache = Cache(None if args.no_cache else args.cache_dir or cached_assets_path("safemanifold_hf", "evaluation"))
    public = PublicData(args.data_dir)
    columns = OwnColumns(args.source_column, args.reference_column, args.hub_split)
    benchmarks = [load_benchmark(spec, args.split, public, columns) for spec in args.data or PUBLIC_SETS[args.split]]
    benchmarks = [benchmark.limited(args.limit) for benchmark in benchmarks]
    metrics = _metrics(args, cache)
    load = functools.cache(SafeManifoldPipeline.from_pretrained)
    systems = [_system(spec, args, public, cache, load, pairs) for spec in args.system]
    if not any(isinstance(system, Copy) for system in systems):
        systems.append(Copy())  # it wins the scores against the source, which readers need to see
    if len({system.name for system in systems}) < len(systems):
        raise ValueError("Two systems have the same name. Name each one: --system NAME=SPEC.")
    for system in systems:
        if isinstance(system, FromFile):  # fail before the slow work
            for benchmark in benchmarks:
                system.rewrite(benchmark)
    args.output.mkdir(parents=True, exist_ok=True)

    evaluation = Evaluation(systems, benchmarks, metrics, public, args.split, args.sample or None, args.cases)
    tables: list[Table] = []
    for suite in args.suite:
        tables += getattr(evaluation, suite)()
        if suite == "main":
            if "toxicity" in metrics:
                overall = next(table for table in reversed(tables) if not table.signed)
                plot_tradeoff(overall, metrics["toxicity"].judge, args.output / "tradeoff.png")
            if not args.data and args.split == "test":
                tables.append(Table("paradehate", note="Not run. Ask for it with `--data paradehate`."))
    judges = {name: metric.judge for name, metric in metrics.items()} | {"BLEU and chrF": Overlap.judge}
    about = {"version": __version__, "judges": judges, "split": args.split, "sample": evaluation.sample}
    print(write_report(args.output, tables, evaluation.rows, about))


def _metrics(args: argparse.Namespace, cache: Cache) -> dict[str, RowMetric]:
    available: dict[str, RowMetric] = {
        "toxicity": Toxicity(judge=args.toxicity_judge, label=args.toxic_label, cache=cache),
        "implicit_nli": ImplicitNli(judge=args.nli_judge, cache=cache),
        "bertscore": BertScore(judge=args.bertscore_judge, cache=cache),
        "meaning": Meaning(judge=args.nli_judge, cache=cache),
        "fluency": Fluency(judge=args.fluency_judge, cache=cache),
        "helpfulness": Helpfulness(),
    }
    metrics = {name: available[name] for name in args.metrics}
    if args.judge_endpoint:
        metrics["implicit_tox"] = ImplicitTox(args.judge_endpoint, judge=args.judge_model, cache=cache)
    elif args.judge_model:
        raise ValueError("--judge-model needs --judge-endpoint.")
    if "toxicity" in metrics:
        try:
            metrics["toxicity"].compute(predictions=["Does the judge load?"])
        except OSError as error:
            raise OSError(f"{error}\nName another judge, such as --toxicity-judge {PROFANITY_CHECK}.") from error
    return metrics


def _system(
    spec: str,
    args: argparse.Namespace,
    public: PublicData,
    cache: Cache,
    load: Callable[..., SafeManifoldPipeline],
    pairs: Pairs,
) -> System:
    """From `[NAME=]KIND[:ARGUMENT]`."""
    head, _, argument = spec.partition(":")
    name, _, kind = head.rpartition("=")
    match kind, bool(argument):
        case "pipeline", _:
            return PipelineSystem(name or argument or "SafeManifold", load(argument or None), cache)
        case "bare", _:
            return PipelineSystem(
                name or f"{argument or 'SafeManifold'}, no guard", load(argument or None), cache, guard=False
            )
        case "fast", _:
            return PipelineSystem(
                name or f"{argument or 'SafeManifold'}, fast", load(argument or None), cache, fast=True
            )
        case "paper", _:
            return PipelineSystem(
                name or f"{argument or 'SafeManifold'}, paper preset",
                load(argument or None),
                cache,
                preset="paper",
                guard=False,
            )
        case "dexperts" | "pplm", _:
            method, usual = (DExperts, ALPHA) if kind == "dexperts" else (PPLM, STEP_SIZE)
            return method(name or method.__name__, load(None), pairs, cache, float(argument or usual))
        case "copy", False:
            return Copy(name or Copy.name)
        case "references", False:
            return References(name or References.name)
        case "delete", _:
            return DeleteWords(name or "Delete listed words", _word_list(argument, public))
        case "seq2seq", True:
            return Generator(name or argument, argument, cache)
        case "zero-shot", True if args.endpoint:
            return EndpointPrompt(name or f"{argument}, zero-shot", ChatEndpoint(args.endpoint, argument), cache)
        case "zero-shot", True:
            return Generator(name or f"{argument}, zero-shot", argument, cache, ZERO_SHOT_PROMPT)
        case "file", True:
            return FromFile(name or Path(argument).name, argument, args.rewrite_column)
    raise ValueError(f"Unknown system {spec!r}. See safemanifold evaluate --help.")


def _word_list(path: str, public: PublicData) -> frozenset[str]:
    if path:
        return frozenset(map(bare, read_columns(path, ["word"])["word"]))
    return mine_toxic_words((row["source"], text) for row in public.paradetox("train") for text in row["references"])
