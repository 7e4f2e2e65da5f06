"""Clean a sharded corpus with datatrove: leave out threats and prejudice, and rewrite the rest.

    python examples/clean_corpus.py shards/ clean/ --tasks 8 --workers 2
    python examples/clean_corpus.py shards/ clean/ --executor ray --format parquet
    python examples/clean_corpus.py shards/ clean/ --executor slurm --partition cpu

After a failure, run the same command again: finished tasks are skipped, and the others start afresh.
"""

import argparse
from functools import partial
from pathlib import Path

import orjson
from datatrove.data import Document
from datatrove.executor import LocalPipelineExecutor, RayPipelineExecutor, SlurmPipelineExecutor
from datatrove.pipeline.readers import JsonlReader, ParquetReader
from datatrove.pipeline.writers import JsonlWriter, ParquetWriter

from safemanifold_hf.integrations.datatrove import SafeManifoldFilter, SafeManifoldRewriter


def as_row(writer: ParquetWriter, document: Document) -> dict[str, str]:
    """Parquet takes its types from the first row, where a field may be null. So the metadata goes in as JSON."""
    return {"text": document.text, "id": document.id, "metadata": orjson.dumps(document.metadata, default=str).decode()}


FORMATS = {"jsonl": (JsonlReader, JsonlWriter), "parquet": (ParquetReader, partial(ParquetWriter, adapter=as_row))}
MENDABLE = dict.fromkeys(("explicit", "insult", "insinuation"), "allow")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("input", type=Path, help="a folder of shards with the fields text and id")
    parser.add_argument("output", type=Path, help="a folder that every worker can reach")
    parser.add_argument("--format", choices=FORMATS, default="jsonl")
    parser.add_argument("--executor", choices=["local", "ray", "slurm"], default="local")
    parser.add_argument("--tasks", type=int, default=2, help="at most the number of shards")
    parser.add_argument("--workers", type=int, default=2, help="each takes one core and 2 GB")
    parser.add_argument("--partition", default="cpu", help="of Slurm")
    args = parser.parse_args()

    (reader, writer), output = FORMATS[args.format], args.output.resolve()
    steps = [
        reader(str(args.input.resolve())),
        SafeManifoldFilter(threads=1, policy={"actions": MENDABLE}, exclusion_writer=writer(str(output / "dropped"))),
        SafeManifoldRewriter(threads=1),
        writer(str(output / "kept")),
    ]
    shared = {"pipeline": steps, "tasks": args.tasks, "workers": args.workers, "logging_dir": str(output / "logs")}
    if args.executor == "local":
        LocalPipelineExecutor(**shared).run()
    elif args.executor == "ray":
        import ray

        ray.init()
        RayPipelineExecutor(**shared, cpus_per_task=1, mem_per_cpu_gb=2).run()
    else:
        SlurmPipelineExecutor(**shared, time="12:00:00", partition=args.partition, mem_per_cpu_gb=2).run()


if __name__ == "__main__":
    main()
