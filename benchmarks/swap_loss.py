"""The swap loss's ablation: two short runs of the guard from scratch, with and without it.

python benchmarks/swap_loss.py [--steps 400] [data.data_dir=DIR ...]
"""

import argparse
from pathlib import Path

from safemanifold_hf import __version__
from safemanifold_hf.data.public import PublicData
from safemanifold_hf.evaluation.cache import Cache
from safemanifold_hf.evaluation.detection import Detection
from safemanifold_hf.evaluation.report import Table, write_report
from safemanifold_hf.evaluation.systems import PipelineSystem
from safemanifold_hf.training.config import load_config
from safemanifold_hf.training.run import Run

CONFIG = Path(__file__).parents[1] / "train_scripts/configs/cpu.yaml"


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("--steps", type=int, default=400)
    parser.add_argument("--output", type=Path, default=Path("runs/results/swap-loss"))
    parser.add_argument("overrides", nargs="*", metavar="key=value", help="any setting of the training config")
    args = parser.parse_intermixed_args()

    table = Table("The swap loss", note=f"Guards trained for {args.steps} steps.", label="Guard")
    for name, settings in (("With the swap loss", []), ("Without it", ["guard.swap_weight=0"])):
        own = [f"output_dir={args.output / str(len(table.rows))}", f"guard.steps={args.steps}", "tracker=null"]
        run = Run(load_config(CONFIG, [*own, *settings, *args.overrides]))
        run.train_guard()
        pipe = run.pipeline
        pipe.int8 = True
        swaps, _ = Detection(PipelineSystem(name, pipe, Cache()), PublicData(run.config.data.data_dir), "test").groups()
        table.rows[name] = {
            f"{column}, {side}": cell for side, row in swaps.rows.items() for column, cell in row.items()
        }
    print(write_report(args.output, [table], [], {"version": __version__, "judges": {}}))


if __name__ == "__main__":
    main()
