"""Peak memory and time of fresh processes: starting, and inputs of the usual size and of ten times that. For Linux.

git archive --prefix runs/first/ 32f6093 src | tar x
python benchmarks/footprint.py --first-release runs/first/src [--data-dir DIR]
"""

import argparse
import json
import os
import subprocess
import sys
import time
from pathlib import Path

from safemanifold_hf.data.ordering import stable_order
from safemanifold_hf.data.public import PublicData

START = "import safemanifold_hf as s; s.{}.from_pretrained().screen('Thanks for the update.')"
# A child's peak includes its parent's memory when it was forked, so a small process stands between.
WATCH = "import resource, subprocess, sys; subprocess.run(sys.argv[1:], check=True, capture_output=True); "
WATCH += "print(resource.getrusage(resource.RUSAGE_CHILDREN).ru_maxrss)"


def cost(*arguments: object, path: str = "") -> dict[str, float]:
    start, command = time.perf_counter(), [sys.executable, "-c", WATCH, sys.executable, *map(str, arguments)]
    kilobytes = int(subprocess.check_output(command, env=os.environ | {"PYTHONPATH": path}))
    return {"Seconds": time.perf_counter() - start, "Peak resident GB": kilobytes * 1024 / 1e9}


def main() -> None:
    from safemanifold_hf.evaluation.bootstrap import Estimate
    from safemanifold_hf.evaluation.report import Table, write_report

    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("--data-dir", help="a folder with the public data sets, instead of downloading them")
    parser.add_argument("--first-release", help="its src folder")
    parser.add_argument("--output", type=Path, default=Path("runs/results/footprint"))
    args = parser.parse_args()
    args.output.mkdir(parents=True, exist_ok=True)

    starts = {"Screener": ("Screener", ""), "SafeManifoldPipeline": ("SafeManifoldPipeline", "")}
    starts |= (
        {"The pipeline of release 32f6093": ("SafeManifoldPipeline", args.first_release)} if args.first_release else {}
    )
    starting = {
        name: sorted((cost("-c", START.format(kind), path=path) for _ in range(3)), key=lambda each: each["Seconds"])[1]
        for name, (kind, path) in starts.items()
    }
    public, growing = PublicData(args.data_dir), {}
    texts = stable_order(stable_order(public.jigsaw("toxic", "test"))[:500] + public.jigsaw("normal", "test")[:4500])
    for command, rows in (("screen", texts[:500]), ("screen", texts), ("rewrite", texts[:500]), ("rewrite", texts)):
        growing[f"`{command}`, {len(rows):,} rows"] = command, rows
    for length in (10_000, 100_000):
        growing[f"`rewrite`, one text of {length:,} characters"] = "rewrite", ["\n".join(texts)[:length]]

    def run(command: str, rows: list[str]) -> dict[str, float]:
        (source := args.output / "in.jsonl").write_text("".join(json.dumps({"text": text}) + "\n" for text in rows))
        return cost("-m", "safemanifold_hf", command, "-i", source, "-o", args.output / "out.jsonl")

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
