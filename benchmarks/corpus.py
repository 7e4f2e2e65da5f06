"""The rewriting step on datatrove's local executor, with one and with two workers of one thread.

python benchmarks/corpus.py [--data-dir DIR]
"""

import argparse
import gzip
import json
import time
from pathlib import Path
from tempfile import TemporaryDirectory

from datatrove.executor import LocalPipelineExecutor
from datatrove.pipeline.readers import JsonlReader
from datatrove.pipeline.writers import JsonlWriter

from safemanifold_hf import SafeManifoldPipeline
from safemanifold_hf.data.ordering import stable_order
from safemanifold_hf.data.public import PublicData
from safemanifold_hf.evaluation.bootstrap import Estimate
from safemanifold_hf.evaluation.report import Table, write_report
from safemanifold_hf.integrations.datatrove import SafeManifoldFilter, SafeManifoldRewriter

SHARD = 1500  # sentences, of which each worker gets one


def words_a_second(step: object, shards: list[list[str]]) -> float:
    """Starting the workers and loading the model count too."""
    with TemporaryDirectory() as folder:
        Path(folder, "in").mkdir()
        for number, texts in enumerate(shards):
            lines = "".join(json.dumps({"text": text}) + "\n" for text in texts)
            Path(folder, f"in/{number}.jsonl.gz").write_bytes(gzip.compress(lines.encode()))
        steps, start = [JsonlReader(f"{folder}/in"), step, JsonlWriter(f"{folder}/out")], time.perf_counter()
        LocalPipelineExecutor(steps, len(shards), 2, f"{folder}/logs").run()  # with workers=1 it would start no process
        return sum(len(text.split()) for texts in shards for text in texts) / (time.perf_counter() - start)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("--data-dir", help="a folder with the public data sets, instead of downloading them")
    parser.add_argument("--output", type=Path, default=Path("runs/results/corpus"))
    args = parser.parse_args()
    args.output.mkdir(parents=True, exist_ok=True)

    toxic, ordinary = (stable_order(PublicData(args.data_dir).jigsaw(kind, "test")) for kind in ("toxic", "normal"))
    SafeManifoldPipeline.from_pretrained()  # so that no run's time includes a download
    table = Table("Workers", label="Run", digits=3)
    for name, kind, percent, workers in (
        ("Rewriting, 10% toxic, one worker", SafeManifoldRewriter, 10, 1),
        ("Rewriting, 10% toxic, two workers", SafeManifoldRewriter, 10, 2),
        ("Rewriting, 1% toxic, two workers", SafeManifoldRewriter, 1, 2),
        ("Filtering, 10% toxic, two workers", SafeManifoldFilter, 10, 2),
    ):
        count = SHARD * percent // 100
        shard = stable_order(toxic[:count] + ordinary[: SHARD - count])
        rate = words_a_second(kind(threads=1), [shard] * workers)
        row = {"Words a second": rate, "Core-hours for a billion words": workers * 1e9 / rate / 3600}
        table.rows[name] = {column: Estimate.once(value) for column, value in row.items()}
    print(write_report(args.output, [table], [], {"judges": {}}))


if __name__ == "__main__":
    main()
