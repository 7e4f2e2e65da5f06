"""What the service's `TOXICITY` catches in whole real comments, at the cut-offs that clients use.

python benchmarks/service_scores.py [--data-dir DIR] [--split tune]
"""

import argparse
from pathlib import Path

from safemanifold_hf import Screener
from safemanifold_hf.data.comments import real_comments
from safemanifold_hf.data.public import PublicData
from safemanifold_hf.evaluation.bootstrap import Measurement
from safemanifold_hf.evaluation.report import Table, write_report
from safemanifold_hf.serve.scores import Scores


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("--data-dir", help="a folder with the public data sets, instead of downloading them")
    parser.add_argument("--split", choices=["test", "tune"], default="test")
    parser.add_argument("--output", type=Path, default=Path("runs/results/cut-offs"))
    args = parser.parse_args()
    args.output.mkdir(parents=True, exist_ok=True)

    comments, moderator = (
        real_comments(PublicData(args.data_dir).comments, args.split),
        Screener.from_pretrained().moderator(),
    )
    scores = map(
        Scores(moderator.policy, moderator.standards).toxicity, moderator.screen([each.text for each in comments])
    )
    rows = [
        (s or 0.0, any(own.action != "keep" for own in each.sentences))
        for s, each in zip(scores, comments, strict=True)
    ]
    uncivil, table = sum(label for _, label in rows), Table("Cut-offs", label="`TOXICITY` over")
    for bar in (0.5, 0.7, 0.8, 0.9):
        table.rows[str(bar)] = {
            title: Measurement.mean_of([score > bar for score, label in rows if label == side]).estimate()
            for title, side in (
                (f"Caught, of {uncivil} uncivil", True),
                (f"False alarms, of {len(rows) - uncivil} civil ↓", False),
            )
        }
    print(write_report(args.output, [table], [], {"judges": {"uncivil": "model-labelled"}, "split": args.split}))


if __name__ == "__main__":
    main()
