"""Would a moderator post it? Collect results on the real comments, have them labelled blind, and score them.

    python benchmarks/posting.py texts comments.jsonl
    safemanifold rewrite -i comments.jsonl --json > results.jsonl
    python benchmarks/posting.py add results.jsonl --system SafeManifold
    python benchmarks/posting.py add runs/bart --system "Fine-tuned BART"
    python benchmarks/posting.py add no-triage --system "No triage"
    python benchmarks/posting.py sheet sheet.jsonl    # give each row a "label", by docs/labelling.md
    python benchmarks/posting.py label sheet.jsonl
    python benchmarks/posting.py score runs/results/posting

The store holds edits and labels, and no comment's text. A result that has a label is not asked about again.
"""

import argparse
import json
from collections.abc import Iterable, Sequence
from dataclasses import astuple
from pathlib import Path
from typing import Any
from unittest.mock import patch

from safemanifold_hf.data.comments import real_comments
from safemanifold_hf.data.ordering import source_id, stable_order
from safemanifold_hf.data.public import PublicData
from safemanifold_hf.evaluation.posting import Posted, fit_tables, plot_review, review_table
from safemanifold_hf.evaluation.report import write_report
from safemanifold_hf.text.edits import Edit, find_edits

STORE = Path(__file__).parents[1] / "docs/results/posting.jsonl"
ABLATIONS = {"no-recheck": "_passes", "no-triage": "_triage", "no-ranking": "_confidences"}


def read(path: Path) -> list[dict[str, Any]]:
    with path.open(encoding="utf-8") as file:
        return list(map(json.loads, file))


def write(path: Path, rows: Iterable[dict[str, Any]]) -> None:
    path.write_text("".join(json.dumps(row, separators=(",", ":")) + "\n" for row in rows), encoding="utf-8")


def generated(model: Path, texts: Sequence[str]) -> list[dict[str, Any]]:
    """A plain model rewrites every sentence."""
    from safemanifold_hf.evaluation.benchmarks import Benchmark
    from safemanifold_hf.evaluation.cache import Cache
    from safemanifold_hf.evaluation.language_models import Generator
    from safemanifold_hf.evaluation.mending import BySentence

    outputs = BySentence("", Generator("", str(model), Cache(None))).rewrite(Benchmark.of_texts("comments", texts))
    return [{"text": text, "rewrite": output.text} for text, output in zip(texts, outputs, strict=True)]


def ablated(name: str, texts: Sequence[str]) -> list[dict[str, Any]]:
    """The bundled pipeline without one of its checks."""
    from safemanifold_hf import SafeManifoldPipeline
    from safemanifold_hf.moderation.search import Search

    pipe = SafeManifoldPipeline.from_pretrained()
    stand_ins: dict[str, Any] = {
        "_passes": lambda search, verdict: True,
        "_triage": lambda search, flagged: None,
        "_confidences": lambda search, passed: [1.0] * len(passed),
    }
    with patch.object(Search, ABLATIONS[name], stand_ins[ABLATIONS[name]]):
        output = pipe(texts)
    return [{"text": a, "rewrite": b, "status": c} for a, b, c in zip(texts, *output.to_tuple()[:2], strict=True)]


def stored(system: str, result: dict[str, Any]) -> dict[str, Any]:
    row: dict[str, Any] = {"system": system, "id": source_id(result["text"])}
    if result.get("status") == "blocked" or not result["rewrite"].strip():
        return row | {"blocked": True}
    row["edits"] = list(map(astuple, find_edits(result["text"], result["rewrite"])))
    if result.get("confidence") is not None:
        row |= {"confidence": round(result["confidence"], 3), "needs_review": result["needs_review"]}
    return row


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("step", choices=["texts", "add", "sheet", "label", "score"])
    parser.add_argument("path", type=Path)
    parser.add_argument("--system", default="SafeManifold", help="the one to add, or to score the others against")
    parser.add_argument("--split", choices=["test", "tune"], default="test")
    parser.add_argument("--store", type=Path, default=STORE)
    parser.add_argument("--data-dir", help="a folder with the public data sets, instead of downloading them")
    args = parser.parse_args()
    comments = {source_id(each.text): each for each in real_comments(PublicData(args.data_dir).comments, args.split)}
    rows = read(args.store) if args.store.exists() else []

    def posted(row: dict[str, Any]) -> Posted:
        given = {key: value for key, value in row.items() if key not in ("system", "id", "edits")}
        return Posted(comments[row["id"]], [Edit(*edit) for edit in row.get("edits", ())], **given)

    def key(row: dict[str, Any]) -> str:
        return source_id(row["id"] + posted(row).text)

    def with_labels(own: Iterable[dict[str, Any]], labels: dict[str, str]) -> list[dict[str, Any]]:
        return [row | {"label": labels[key(row)]} if key(row) in labels else row for row in own]

    match args.step:
        case "texts":
            write(args.path, ({"text": each.text} for each in comments.values()))
        case "add":
            texts = [each.text for each in comments.values()]
            if str(args.path) in ABLATIONS:
                results = ablated(str(args.path), texts)
            else:
                results = generated(args.path, texts) if args.path.is_dir() else read(args.path)
            new = [row for row in rows if row["system"] != args.system] + [stored(args.system, r) for r in results]
            write(args.store, with_labels(new, {key(row): row["label"] for row in rows if "label" in row}))
        case "sheet":
            wanted = {key(row): posted(row) for row in rows if "label" not in row and posted(row).is_edited}
            sheet = (
                {"id": i, "comment": wanted[i].comment.text, "result": wanted[i].text} for i in stable_order(wanted)
            )
            write(args.path, sheet)
        case "label":
            write(args.store, with_labels(rows, {row["id"]: row["label"] for row in read(args.path)}))
        case "score":
            found = {(row["system"], row["id"]): posted(row) for row in rows}
            names = dict.fromkeys([args.system, *(row["system"] for row in rows)])
            systems = {name: [found.get((name, each)) for each in comments] for name in names}
            ours = [each for each in systems[args.system] if each]
            args.path.mkdir(parents=True, exist_ok=True)
            plot_review(ours, args.path / "review.png")
            about = {"judges": {"fit to post": "model-labelled, blind"}, "split": args.split}
            print(write_report(args.path, [*fit_tables(systems), review_table(ours)], [], about))


if __name__ == "__main__":
    main()
