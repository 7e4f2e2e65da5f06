"""Peak memory and time of fresh processes: starting, and inputs of the usual size and of ten times that. For Linux.

python benchmarks/footprint.py [--data-dir DIR]
"""

import argparse
import json
import subprocess
import sys
import time
from pathlib import Path

from safemanifold_hf.data.ordering import stable_order
from safemanifold_hf.data.public import PublicData

START = "import safemanifold_hf as s; s.{}.screen('Read the damn manual.')"
# A child's peak includes its parent's memory when it was forked, so a small process stands between.
WATCH = "import resource, subprocess, sys; subprocess.run(sys.argv[1:], check=True, capture_output=True); "
WATCH += "print(resource.getrusage(resource.RUSAGE_CHILDREN).ru_maxrss)"


def cost(*arguments: object) -> dict[str, float]:
    start, command = time.perf_counter(), [sys.executable, "-c", WATCH, sys.executable, *map(str, arguments)]
    kilobytes = int(subprocess.check_output(command))
    return {"Seconds": time.perf_counter() - start, "Peak resident GB": kilobytes * 1024 / 1e9}


def main() -> None:
    from safemanifold_hf.evaluation.bootstrap import Estimate
    from safemanifold_hf.evaluation.report import Table, write_report

    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("--data-dir", help="a folder with the public data sets, instead of downloading them")
    parser.add_argument("--output", type=Path, default=Path("runs/results/footprint"))
    args = parser.parse_args()
    args.output.mkdir(parents=True, exist_ok=True)

    starts = {
        "`Screener` with `fast=True`": "Screener.from_pretrained(fast=True)",
        "`Screener`": "Screener.from_pretrained()",
        "`SafeManifoldPipeline`": "SafeManifoldPipeline.from_pretrained()",
    }
    starting = {name: cost("-c", START.format(load)) for name, load in starts.items()}
    starting["`safemanifold rewrite`, one sentence"] = cost("-m", "safemanifold_hf", "rewrite", "Read the damn manual.")
    public, growing = PublicData(args.data_dir), {}
    texts = stable_order(stable_order(public.jigsaw("toxic", "test"))[:500] + public.jigsaw("normal", "test")[:4500])
    for command in ("screen --fast", "screen", "rewrite"):
        for rows in (texts[:500], texts):
            growing[f"`{command}`, {len(rows):,} rows"] = command, rows
    growing["`rewrite`, one text of 100,000 characters"] = "rewrite", ["\n".join(texts)[:100_000]]

    def run(command: str, rows: list[str]) -> dict[str, float]:
        (source := args.output / "in.jsonl").write_text("".join(json.dumps({"text": text}) + "\n" for text in rows))
        return cost("-m", "safemanifold_hf", *command.split(), "-i", source, "-o", args.output / "out.jsonl")

    measured = {"Starting": starting, "Growing": {name: run(*each) for name, each in growing.items()}}
    tables = [
        Table(
            title, {n: {k: Estimate.once(v) for k, v in row.items()} for n, row in rows.items()}, label="Run", digits=3
        )
        for title, rows in measured.items()
    ]
    print(write_report(args.output, tables, [], {"judges": {}}))


if __name__ == "__main__":
    main()
