"""Train every stage of SafeManifold-Diffusion and save a pipeline.

accelerate launch train_scripts/train.py [--config cpu] [--resume] [diffusion.epochs=20 ...]
"""

import argparse
import logging
import sys
from pathlib import Path

from tqdm.contrib.logging import logging_redirect_tqdm

from safemanifold_hf.training.config import load_config
from safemanifold_hf.training.run import train

CONFIGS = Path(__file__).with_name("configs")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("--config", default="cpu", help="the name of a file in configs/, or the path of a YAML file")
    parser.add_argument("--output-dir", help="where checkpoints, logs and the pipeline go")
    parser.add_argument("--data-dir", help="a folder with the public data sets, instead of downloading them")
    parser.add_argument("--pairs", help="your own file or hf://ORG/NAME, with columns source and target")
    parser.add_argument("--safe", help="your own file or hf://ORG/NAME of safe sentences, with a column text")
    parser.add_argument("--labels", help="your own file of rows for the guard, with columns text and category")
    parser.add_argument("--resume", action="store_true", help="go on from the latest checkpoint")
    parser.add_argument("overrides", nargs="*", metavar="key=value", help="any setting of the config")
    args = parser.parse_intermixed_args()

    logging.basicConfig(format="%(message)s")
    logging.getLogger("safemanifold_hf").setLevel(logging.INFO)
    named = CONFIGS / f"{args.config}.yaml"
    try:
        config = load_config(named if named.is_file() else Path(args.config), args.overrides)
        config.output_dir = args.output_dir or config.output_dir
        config.resume = args.resume or config.resume
        config.data.data_dir = args.data_dir or config.data.data_dir
        config.data.pairs = args.pairs or config.data.pairs
        config.data.safe = args.safe or config.data.safe
        config.data.written += [args.labels] if args.labels else []
        with logging_redirect_tqdm():
            train(config)
    except (OSError, ValueError, FloatingPointError) as error:
        sys.exit(f"error: {error}")


if __name__ == "__main__":
    main()
