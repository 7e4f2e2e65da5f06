"""Time SafeManifold, with its default settings, beside its peers.

pip install ctranslate2
python benchmarks/speed.py [--data-dir DIR] [--scale 0.3]
"""

import argparse
import platform
import statistics
import time
from collections.abc import Callable, Mapping, Sequence
from functools import partial
from pathlib import Path
from typing import Any

import peers
import torch
from peers import Peer, seconds

from safemanifold_hf.cli.model import add_model_arguments, load_pipeline
from safemanifold_hf.data.comments import real_comments
from safemanifold_hf.data.ordering import stable_order
from safemanifold_hf.data.public import PublicData
from safemanifold_hf.evaluation.bootstrap import Estimate
from safemanifold_hf.evaluation.report import Table, write_report

TURNS = 2  # bulk work is cut in parts, and the sides take turns

Edited = tuple[list[str], list[str]]  # the sentences that were not left alone, and what a peer would write for each
Rival = Callable[[Sequence[str], Edited], object]


def race(
    ours: Callable[[Sequence[str]], Edited], rivals: Mapping[str, Rival], texts: Sequence[str], singly: bool
) -> Any:
    """Return milliseconds a text and how many times as fast that is: by medians if they come `singly`, or by means."""
    times = []
    for part in [[text] for text in texts] if singly else [texts[turn::TURNS] for turn in range(TURNS)]:
        start = time.perf_counter()
        edited = ours(part)
        times.append([time.perf_counter() - start, *(seconds(rival, part, edited) for rival in rivals.values())])
    own, *others = (statistics.median(each) if singly else sum(each) / len(texts) for each in zip(*times, strict=True))
    row = {"Milliseconds a text": 1000 * own} | {f"× {name}": t / own for name, t in zip(rivals, others, strict=True)}
    return {column: Estimate.once(value) for column, value in row.items()}


def screen(pipe: Any, texts: Sequence[str], fast: bool = False) -> Edited:
    pipe.screen(texts, fast=fast)
    return [], []


def rewrite(pipe: Any, texts: Sequence[str]) -> Edited:
    """A peer rewrites the sentences that we flag and edit. For a blocked one, it writes as much as the source."""
    edited: Edited = [], []
    for text, reports in zip(texts, pipe(texts).reports, strict=True):
        for each in (each for each in reports if each.edits):
            source, change = text[each.start : each.end], sum(len(e.replacement) - e.end + e.start for e in each.edits)
            edited[0].append(source)
            edited[1].append(source[: len(source) + change] if each.cause == "rewritten" else source)
    return edited


def after(classifier: Peer, writer: Peer | None) -> Rival:
    def run(texts: Sequence[str], edited: Edited) -> None:
        classifier(texts, texts)
        if writer and edited[0]:
            writer(*edited)

    return run


def stream_times(pipe: Any, text: str) -> Table:
    table = Table("Streams", label="Characters, in chunks of four", digits=3)
    for size in (2000, 20_000):
        chunks = (text[start : start + 4] for start in range(0, size, 4))
        table.rows[f"{size:,}"] = {"Seconds": Estimate.once(seconds(list, pipe.stream(chunks)))}
    return table


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("--data-dir", help="a folder with the public data sets, instead of downloading them")
    parser.add_argument("--scale", type=float, default=1.0, help="use this share of the texts")
    parser.add_argument("--output", type=Path, default=Path("runs/results/speed"))
    add_model_arguments(parser)
    args = parser.parse_args()
    args.output.mkdir(parents=True, exist_ok=True)

    def some(texts: list[str], count: int) -> list[str]:
        return texts[: max(round(count * args.scale), TURNS)]

    public, pipe = PublicData(args.data_dir), load_pipeline(args)
    reddit, real = public.table("cad/cad_v1_1_test.tsv", sep="\t"), real_comments(public.comments, "test")
    comments = stable_order(t.replace("[linebreak]", "\n") for t in reddit["text"][reddit["labels"] == "Neutral"] if t)
    sentences = stable_order(public.jigsaw("normal", "test"))
    toxic = stable_order(each.marked.text for own in real for each in own.sentences if each.action == "rewrite")
    uncivil = stable_order(own.text for own in real if any(each.action != "keep" for each in own.sentences))
    on_cpu, given = pipe.device.type == "cpu", (args.output, pipe.device, toxic[-64:])
    classifier = (peers.OnnxClassifier if on_cpu else peers.Classifier)(peers.ROBERTA, *given)
    generator = peers.CTranslate2Generator if on_cpu else peers.Generator
    writers = {"same size": generator(pipe.config.backbone_id, *given), "BART-base": generator(peers.BART_BASE, *given)}
    writers |= {"same quality": peers.CTranslate2Chat(peers.SMOL_LM, *given[:2], toxic[-16:])} if on_cpu else {}
    pipe([*toxic[-32:], "Esto no es inglés."])

    screening = Table("Screening", note=f"{classifier}.", label="Work", digits=2)
    for name, texts, fast, singly in (
        ("{:,} ordinary sentences", some(sentences, 2000), False, False),
        ("{:,} ordinary comments", some(comments, 1000), False, False),
        ("{:,} ordinary sentences, `fast=True`", some(sentences, 2000), True, False),
        ("{:,} ordinary comments, `fast=True`", some(comments, 1000), True, False),
        ("One ordinary comment", some(comments, 200), False, True),
    ):
        rivals = {"the classifier": after(classifier, None)}
        screening.rows[name.format(len(texts))] = race(partial(screen, pipe, fast=fast), rivals, texts, singly)
    rewriting = Table("Rewriting", note="; ".join(map(str, writers.values())) + ".", label="Work", digits=2)
    for name, texts, singly in (
        ("One toxic sentence", some(toxic, 30), True),
        ("{:,} toxic sentences", some(toxic, 200), False),
        ("{:,} comments, 2% toxic", stable_order(some(comments, 490) + some(uncivil, 10)), False),
    ):
        rivals = {own: after(classifier, writer) for own, writer in writers.items()}
        rewriting.rows[name.format(len(texts))] = race(partial(rewrite, pipe), rivals, texts, singly)
    about = {
        "machine": f"{platform.machine()}, {torch.backends.cpu.get_cpu_capability()}, {pipe.device}",
        "threads": torch.get_num_threads(),
        "torch": torch.__version__,
        "judges": {},
    }
    reply = "\n\n".join(public.comments("oasst_sample", "train"))
    print(write_report(args.output, [screening, rewriting, stream_times(pipe, reply)], [], about))


if __name__ == "__main__":
    main()
