"""Learn each community's standard from its 50 corrections, and count errors on its other rows and on real comments.

python benchmarks/learning.py [--data-dir DIR] [--split tune]
"""

import argparse
import json
import time
from pathlib import Path

from safemanifold_hf import SafeManifoldPipeline
from safemanifold_hf.data.comments import real_comments
from safemanifold_hf.data.public import PublicData
from safemanifold_hf.evaluation.bootstrap import Estimate
from safemanifold_hf.evaluation.report import Table, write_report
from safemanifold_hf.learning.summary import is_flagged

STANDARDS = Path(__file__).with_name("standards")
# These standards allow swearing, so a real sentence with nothing else wrong with it is left out for them.
ALLOW_SWEARING = ("game-forum", "football-banter")


def errors(pipe: SafeManifoldPipeline, rows: list[tuple[str, str]]) -> list[bool]:
    verdicts = pipe.screen([text for text, _ in rows])
    return [is_flagged(own) != (action != "keep") for own, (_, action) in zip(verdicts, rows, strict=True)]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("--data-dir", help="a folder with the public data sets, instead of downloading them")
    parser.add_argument("--split", choices=["test", "tune"], default="test")
    parser.add_argument("--output", type=Path, default=Path("runs/results/learning"))
    args = parser.parse_args()
    args.output.mkdir(parents=True, exist_ok=True)

    real = [each for own in real_comments(PublicData(args.data_dir).comments, args.split) for each in own.sentences]
    general, bundled = [(each.marked.text, each.action) for each in real], SafeManifoldPipeline.from_pretrained()
    table, general_before = Table("Learning", label="Standard", digits=3), errors(bundled, general)
    for path in sorted((STANDARDS if args.split == "test" else STANDARDS / "tuning").glob("*.jsonl")):
        rows = list(map(json.loads, path.read_text(encoding="utf-8").splitlines()))
        test = [(row["text"], row["action"]) for row in rows if row["split"] == "test"]
        pipe, start = SafeManifoldPipeline.from_pipe(bundled), time.perf_counter()
        pipe.learn(row for row in rows if row["split"] == "corrections")
        seconds = time.perf_counter() - start
        counted = [path.stem not in ALLOW_SWEARING or set(each.label.any_of) != {"explicit"} for each in real]
        before, after = (
            100 * sum(counts and not wrong for counts, wrong in zip(counted, own, strict=True)) / sum(counted)
            for own in (general_before, errors(pipe, general))
        )
        row = {
            "Errors before": sum(errors(bundled, test)),
            "Errors after": sum(errors(pipe, test)),
            "% right on real sentences, before": before,
            "and after": after,
            "Seconds": seconds,
        }
        table.rows[path.stem] = {name: Estimate.once(value) for name, value in row.items()}
    print(write_report(args.output, [table], [], {"judges": {"standards": "model-written"}, "split": args.split}))


if __name__ == "__main__":
    main()
