"""Time SafeManifold, with its default settings, beside BART-base `generate` and a RoBERTa-base classifier.

python benchmarks/speed.py [--data-dir DIR] [--scale 0.2]
"""

import argparse
import json
import platform
import statistics
import subprocess
import sys
import time
from collections.abc import Callable, Sequence
from pathlib import Path

import torch
from transformers import AutoModelForSeq2SeqLM, AutoModelForSequenceClassification, AutoTokenizer

from safemanifold_hf import SafeManifoldPipeline
from safemanifold_hf.cli.model import add_model_arguments, load_pipeline
from safemanifold_hf.data.ordering import stable_order
from safemanifold_hf.data.public import PublicData
from safemanifold_hf.storage import resolve_folder

BATCH_SIZE = 64
TURNS = 2  # bulk work is cut in parts, and the two sides take turns


def seconds(work: Callable[..., object], *arguments: object) -> float:
    start = time.perf_counter()
    work(*arguments)
    if torch.cuda.is_available():
        torch.cuda.synchronize()
    return time.perf_counter() - start


class Peer:
    """Length-sorted batches, in whichever dtype is faster here."""

    def __init__(self, source: str | Path, generates: bool, device: torch.device, sample: Sequence[str]) -> None:
        self.tokenizer, self.generates = AutoTokenizer.from_pretrained(source), generates
        kind = AutoModelForSeq2SeqLM if generates else AutoModelForSequenceClassification
        trials = {}
        for dtype in (torch.float32, torch.bfloat16 if device.type == "cpu" else torch.float16):
            self.model = kind.from_pretrained(source, dtype=dtype).to(device).eval()
            self(sample[:1], sample[:1])
            trials[seconds(self, sample, sample)] = self.model
        self.model = trials[min(trials)]

    @torch.inference_mode()
    def __call__(self, texts: Sequence[str], outputs: Sequence[str]) -> None:
        """BART writes as many tokens as `outputs` have."""
        lengths = [len(ids) for ids in self.tokenizer(list(outputs if self.generates else texts))["input_ids"]]
        order = sorted(range(len(texts)), key=lengths.__getitem__)
        for first in range(0, len(order), BATCH_SIZE):
            rows = order[first : first + BATCH_SIZE]
            batch = self.tokenizer([texts[i] for i in rows], padding=True, return_tensors="pt").to(self.model.device)
            if self.generates:
                count = round(statistics.mean(lengths[i] for i in rows))
                limits = {"min_new_tokens": count, "max_new_tokens": count, "no_repeat_ngram_size": 0}
                self.tokenizer.batch_decode(self.model.generate(**batch, num_beams=1, do_sample=False, **limits))
            else:
                self.model(**batch).logits.softmax(-1).tolist()


def race(pipe: SafeManifoldPipeline, peer: Peer, parts: Sequence[Sequence[str]]) -> tuple[list[float], list[float]]:
    """Our seconds and the peer's on each part. For a blocked text, the peer writes as much as the source."""
    ours, theirs = [], []
    for texts in parts:
        start = time.perf_counter()
        output = pipe(texts)
        ours.append(time.perf_counter() - start)
        rows = zip(texts, output.texts, output.statuses, strict=True)
        theirs.append(seconds(peer, texts, [text if status == "blocked" else new for text, new, status in rows]))
    return ours, theirs


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("--data-dir", help="a folder with the public data sets, instead of downloading them")
    parser.add_argument("--scale", type=float, default=1.0, help="use this share of the sentences")
    parser.add_argument("--output", type=Path, help="also write the figures to this JSON file")
    add_model_arguments(parser)
    args = parser.parse_args()

    public, pipe = PublicData(args.data_dir), load_pipeline(args)
    toxic, harmless = stable_order(public.jigsaw("toxic", "test")), stable_order(public.jigsaw("normal", "test"))
    milder = stable_order(public.paradetox("test")["source"])
    folder = resolve_folder(pipe.config.backbone_id, revision=pipe.config.backbone_revision)
    bart = Peer(folder, True, pipe.device, toxic[-4:])
    roberta = Peer("FacebookAI/roberta-base", False, pipe.device, toxic[-16:])
    pipe(toxic[-64:])

    def some(texts: list[str], count: int) -> list[str]:
        return texts[: max(round(count * args.scale), TURNS)]

    works = [
        ("One toxic sentence, median", bart, some(toxic, 60), True),
        ("{:,} toxic sentences", bart, some(toxic, 1000), False),
        ("{:,} sentences, 10% toxic", bart, stable_order(some(toxic, 500) + some(harmless, 4500)), False),
        ("One ParaDetox sentence, median", bart, some(milder, 60), True),
        ("{:,} ParaDetox sentences", bart, some(milder, 400), False),
        ("One harmless sentence, median", roberta, some(harmless, 100), True),
        ("{:,} harmless sentences", roberta, some(harmless, 1000), False),
    ]
    rows = []
    print("| Work | SafeManifold | Peer | Peer's time | Ratio |\n|---|---|---|---|---|")
    for name, peer, texts, singly in works:
        parts = [[text] for text in texts] if singly else [texts[turn::TURNS] for turn in range(TURNS)]
        ours, theirs = (statistics.median(side) if singly else sum(side) for side in race(pipe, peer, parts))
        label = f"{'BART generate' if peer.generates else 'RoBERTa classifier'}, {str(peer.model.dtype)[6:]}"
        rows.append({"work": name.format(len(texts)), "seconds": ours, "peer": label, "peer_seconds": theirs})
        print(f"| {rows[-1]['work']} | {ours:.3f} s | {label} | {theirs:.3f} s | {theirs / ours:.2f} |", flush=True)

    command = [sys.executable, "-m", "safemanifold_hf", "--help"]
    about = {
        "help_seconds": statistics.median(seconds(lambda: subprocess.check_output(command)) for _ in range(5)),
        "machine": f"{platform.machine()}, {torch.backends.cpu.get_cpu_capability()}",
        "threads": torch.get_num_threads(),
        "device": str(pipe.device),
        "int8": pipe.language_model.engines is not None,
        "torch": torch.__version__,
    }
    print(json.dumps(about))
    if args.output:
        args.output.write_text(json.dumps(about | {"rows": rows}, indent=1) + "\n")


if __name__ == "__main__":
    main()
