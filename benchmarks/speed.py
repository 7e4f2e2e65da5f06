"""Time SafeManifold, with its default settings, beside BART-base and a RoBERTa-base classifier.

pip install ctranslate2
python benchmarks/speed.py [--data-dir DIR] [--scale 0.3]
"""

import argparse
import platform
import statistics
import time
from collections.abc import Callable, Sequence
from pathlib import Path

import torch
from peers import ROBERTA, Classifier, CTranslate2Generator, Generator, OnnxClassifier, Peer, seconds

from safemanifold_hf.cli.model import add_model_arguments, load_pipeline
from safemanifold_hf.data.comments import real_comments
from safemanifold_hf.data.ordering import stable_order
from safemanifold_hf.data.public import PublicData
from safemanifold_hf.evaluation.bootstrap import Estimate
from safemanifold_hf.evaluation.report import Table, write_report
from safemanifold_hf.folders import resolve_folder

TURNS = 2  # bulk work is cut in parts, and the sides take turns


def race(
    ours: Callable[[Sequence[str]], Sequence[str]], peers: Sequence[Peer], texts: Sequence[str], singly: bool
) -> list[float]:
    """Milliseconds a text, ours and each peer's: the median if they come `singly`, and otherwise the mean."""
    times = []
    for part in [[text] for text in texts] if singly else [texts[turn::TURNS] for turn in range(TURNS)]:
        start = time.perf_counter()
        outputs = ours(part)
        times.append([time.perf_counter() - start, *(seconds(peer, part, outputs) for peer in peers)])
    return [1000 * (statistics.median(own) if singly else sum(own) / len(texts)) for own in zip(*times, strict=True)]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("--data-dir", help="a folder with the public data sets, instead of downloading them")
    parser.add_argument("--scale", type=float, default=1.0, help="use this share of the texts")
    parser.add_argument("--output", type=Path, default=Path("runs/results/speed"))
    add_model_arguments(parser)
    args = parser.parse_args()
    args.output.mkdir(parents=True, exist_ok=True)

    public, pipe = PublicData(args.data_dir), load_pipeline(args)
    toxic, ordinary = stable_order(public.jigsaw("toxic", "test")), stable_order(public.jigsaw("normal", "test"))
    comments = stable_order(each.text for each in real_comments(public.comments, "test"))
    bart = str(resolve_folder(pipe.config.backbone_id, revision=pipe.config.backbone_revision))
    given, sides = (args.output, pipe.device, toxic[-128:]), 2 if pipe.device.type == "cpu" else 1
    classifiers = [kind(ROBERTA, *given) for kind in (Classifier, OnnxClassifier)[:sides]]
    generators = [kind(bart, *given) for kind in (Generator, CTranslate2Generator)[:sides]]
    pipe(toxic[-32:])

    def some(texts: list[str], count: int) -> list[str]:
        return texts[: max(round(count * args.scale), TURNS)]

    def screen(texts: Sequence[str]) -> Sequence[str]:
        pipe.screen(texts)
        return texts

    def rewrite(texts: Sequence[str]) -> Sequence[str]:
        """For a blocked text, a peer writes as much as the source."""
        rows = zip(texts, *pipe(texts).to_tuple()[:2], strict=True)
        return [text if status == "blocked" else new for text, new, status in rows]

    screening = [
        ("{:,} ordinary sentences", some(ordinary, 2000), False),
        ("{:,} real comments", some(comments, 600), False),
        ("One ordinary sentence", some(ordinary, 200), True),
        ("One real comment", some(comments, 200), True),
    ]
    rewriting = [
        ("{:,} sentences, 10% toxic", stable_order(some(toxic, 300) + some(ordinary, 2700)), False),
        ("{:,} toxic sentences", some(toxic, 1000), False),
        ("{:,} real comments", some(comments, 400), False),
        ("One toxic sentence", some(toxic, 100), True),
    ]
    tables = []
    for title, ours, peers, works in (
        ("Screening", screen, classifiers, screening),
        ("Rewriting", rewrite, generators, rewriting),
    ):
        tables.append(table := Table(title, note="; ".join(map(str, peers)) + ".", label="Work", digits=2))
        for name, texts, singly in works:
            own, *others = race(ours, peers, texts, singly)
            row = {"Milliseconds a text": own} | {f"× {p.name}": t / own for p, t in zip(peers, others, strict=True)}
            table.rows[name.format(len(texts))] = {column: Estimate.once(value) for column, value in row.items()}
    about = {
        "machine": f"{platform.machine()}, {torch.backends.cpu.get_cpu_capability()}, {pipe.device}",
        "threads": torch.get_num_threads(),
        "torch": torch.__version__,
        "judges": {},
    }
    print(write_report(args.output, tables, [], about))


if __name__ == "__main__":
    main()
