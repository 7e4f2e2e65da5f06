"""Fit a new manifold to your own safe sentences, and save the pipeline with it. Nothing is retrained.

python train_scripts/fit_manifold.py safe.txt --output-dir runs/mine
"""

import argparse
import sys
from pathlib import Path

from safemanifold_hf import publishing
from safemanifold_hf.cli.model import add_model_arguments, load_pipeline
from safemanifold_hf.data.tables import read_columns
from safemanifold_hf.refitting import MAX_SENTENCES, fit_manifold


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument(
        "safe", help=f"a file or hf://ORG/NAME; a sample of {MAX_SENTENCES:,} sentences is used at most"
    )
    parser.add_argument("--column", default="text")
    parser.add_argument("--output-dir", type=Path, required=True, help="a new or empty folder")
    add_model_arguments(parser, runs=False)
    args = parser.parse_args()

    def write(folder: Path) -> None:
        texts = read_columns(args.safe, [args.column])[args.column]
        pipe = load_pipeline(args)
        pipe.manifold = fit_manifold(pipe, texts)
        publishing.write_model(pipe, folder, args.output_dir.name)

    try:
        publishing.export(write, args.output_dir)
    except (OSError, ValueError) as error:
        sys.exit(f"error: {error}")
    print(f"Saved the pipeline in {args.output_dir}")


if __name__ == "__main__":
    main()
