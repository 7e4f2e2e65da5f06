"""Would a moderator post it? Collect results on the real comments, have them labelled blind, and score them.

    python benchmarks/posting.py texts comments.jsonl
    safemanifold rewrite -i comments.jsonl --json > results.jsonl
    python benchmarks/posting.py add results.jsonl --system SafeManifold
    python benchmarks/posting.py add runs/bart --system "Fine-tuned BART-base"
    python benchmarks/posting.py ablations .
    python benchmarks/posting.py questions asked.jsonl    # have a model add "rewrite", by endpoint.INSTRUCTIONS
    python benchmarks/posting.py replay asked.jsonl
    python benchmarks/posting.py sheet sheet.jsonl    # give each row a "label", by docs/labelling.md
    python benchmarks/posting.py label sheet.jsonl
    python benchmarks/posting.py score runs/results/posting

The texts are the comments, and their sentences that call for a rewrite. The store holds edits and labels, and no
comment's text. A result that has a label is not asked about again.
"""

import argparse
import json
from collections.abc import Iterable, Sequence
from dataclasses import astuple
from pathlib import Path
from typing import Any

from safemanifold_hf.data.comments import real_comments
from safemanifold_hf.data.ordering import source_id, stable_order
from safemanifold_hf.data.public import PublicData
from safemanifold_hf.evaluation.posting import (
    Posted,
    fallback_table,
    fit_tables,
    plot_review,
    review_table,
    sentence_tables,
    sentences_to_rewrite,
)
from safemanifold_hf.evaluation.report import write_report
from safemanifold_hf.text.edits import Edit, find_edits

STORE = Path(__file__).parents[1] / "docs/results/posting.jsonl"
HELPED = "With a second writer"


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


def stored(system: str, result: dict[str, Any]) -> dict[str, Any]:
    row: dict[str, Any] = {"system": system, "id": source_id(result["text"])}
    if "sent" in result:
        row["sent"] = result["sent"]
    if result.get("status") == "blocked" or not result["rewrite"].strip():
        return row | {"blocked": True}
    row["edits"] = list(map(astuple, find_edits(result["text"], result["rewrite"])))
    if result.get("confidence") is not None:
        row |= {"confidence": round(result["confidence"], 3), "needs_review": result["needs_review"]}
    return row


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("step", choices=["texts", "add", "ablations", "questions", "replay", "sheet", "label", "score"])
    parser.add_argument("path", type=Path)
    parser.add_argument("--system", default="SafeManifold", help="the one to add, or to score the others against")
    parser.add_argument("--split", choices=["test", "tune"], default="test")
    parser.add_argument("--store", type=Path, default=STORE)
    parser.add_argument("--data-dir", help="a folder with the public data sets, instead of downloading them")
    args = parser.parse_args()
    whole = real_comments(PublicData(args.data_dir).comments, args.split)
    sentences = sentences_to_rewrite(whole)
    comments = {source_id(each.text): each for each in (*sentences, *whole)}
    rows = read(args.store) if args.store.exists() else []

    def posted(row: dict[str, Any]) -> Posted:
        given = {key: value for key, value in row.items() if key not in ("system", "id", "edits")}
        return Posted(comments[row["id"]], [Edit(*edit) for edit in row.get("edits", ())], **given)

    def key(row: dict[str, Any]) -> str:
        return source_id(row["id"] + posted(row).text)

    def with_labels(own: Iterable[dict[str, Any]], labels: dict[str, str]) -> list[dict[str, Any]]:
        return [row | {"label": labels[key(row)]} if key(row) in labels else row for row in own]

    def add(results: dict[str, list[dict[str, Any]]]) -> None:
        new = [row for row in rows if row["system"] not in results]
        new += [stored(system, result) for system, own in results.items() for result in own]
        write(args.store, with_labels(new, {key(row): row["label"] for row in rows if "label" in row}))

    texts = [each.text for each in comments.values()]
    match args.step:
        case "texts":
            write(args.path, ({"text": text} for text in texts))
        case "add":
            add({args.system: generated(args.path, texts) if args.path.is_dir() else read(args.path)})
        case "ablations":
            from posting_ablations import ablated

            add(ablated(texts))
        case "questions":
            from posting_fallback import questions

            write(args.path, questions(texts))
        case "replay":
            from posting_fallback import replayed

            add({HELPED: replayed(texts, {row["id"]: row["rewrite"] for row in read(args.path)})})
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
            systems, by_sentence = (
                {name: [found.get((name, source_id(each.text))) for each in own] for name in names}
                for own in (whole, sentences)
            )
            # A system that was given only whole comments has results for the few sentences that are one.
            by_sentence = {name: own for name, own in by_sentence.items() if all(own)}
            ours = [each for each in systems[args.system] if each]
            args.path.mkdir(parents=True, exist_ok=True)
            plot_review(ours, args.path / "review.png")
            about = {"judges": {"fit to post": "model-labelled, blind"}, "split": args.split}
            tables = [*fit_tables(systems), *sentence_tables(by_sentence), review_table(ours)]
            if HELPED in systems:
                tables += [
                    fallback_table(own[args.system], own[HELPED], own is by_sentence) for own in (systems, by_sentence)
                ]
            print(write_report(args.path, tables, [], about))


if __name__ == "__main__":
    main()
