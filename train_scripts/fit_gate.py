"""Distil a pipeline's guard into a gate, which makes screening faster, and save the pipeline with it.

python train_scripts/fit_gate.py --model runs/cpu/pipeline --output-dir runs/gated
"""

import argparse
import logging
import sys
from pathlib import Path

from safemanifold_hf import SafeManifoldPipeline, publishing
from safemanifold_hf.data.comments import real_comments
from safemanifold_hf.data.corpus import build_corpus
from safemanifold_hf.data.guard_corpus import build_guard_corpus
from safemanifold_hf.data.ordering import stable_order
from safemanifold_hf.data.public import PublicData
from safemanifold_hf.training.config import TrainConfig, load_config
from safemanifold_hf.training.gate import fit_gate


def sentences(config: TrainConfig) -> tuple[list[str], dict[str, list[str]]]:
    """The guard's own training sentences, and sets for tuning."""
    corpus = build_guard_corpus(config.guard.data, config.data, build_corpus(config.data, config.seed), config.seed)
    tuning = {"The guard's tuning rows": [row.forms[0].text for row in corpus.tuning]}
    if config.guard.data.public:
        public = PublicData(config.data.data_dir)
        real = real_comments(public.comments, "tune")
        tuning["Real comments"] = [each.marked.text for comment in real for each in comment.sentences]
        tuning["Jigsaw"] = public.jigsaw("normal", "tune") + public.jigsaw("toxic", "tune")[::4]
    return stable_order({row.forms[0].text for row in corpus.train}), tuning


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    default = Path(__file__).with_name("configs") / "cpu.yaml"
    parser.add_argument("--config", type=Path, default=default, help="the guard's: it gives the sentences")
    parser.add_argument("--model", help="a folder or Hub id (default: the bundled model)")
    parser.add_argument("--output-dir", type=Path, required=True, help="a new or empty folder")
    parser.add_argument("--data-dir", help="a folder with the public data sets, instead of downloading them")
    parser.add_argument("--sentences", type=int, default=40_000, help="each takes about 30 kB of memory")
    parser.add_argument("--depth", type=int, default=2, help="the encoder's layers before the gate")
    parser.add_argument("--max-missed", type=float, default=0.01, help="the share of flags that it may cost")
    args = parser.parse_args()
    logging.basicConfig(format="%(message)s")
    logging.getLogger("safemanifold_hf").setLevel(logging.INFO)

    def write(folder: Path) -> None:
        config, pipe = load_config(args.config), SafeManifoldPipeline.from_pretrained(args.model)
        config.data.data_dir = args.data_dir or config.data.data_dir
        texts, tuning = sentences(config)
        pipe.register_modules(
            gate=fit_gate(pipe, texts[: args.sentences], tuning, args.depth, max_missed=args.max_missed)
        )
        publishing.write_model(pipe, folder, args.output_dir.name)

    try:
        publishing.export(write, args.output_dir)
    except (OSError, ValueError) as error:
        sys.exit(f"error: {error}")
    print(f"Saved the pipeline in {args.output_dir}")


if __name__ == "__main__":
    main()
