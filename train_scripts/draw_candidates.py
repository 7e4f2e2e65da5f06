"""Draw a pipeline's rewrites of real sentences, to be labelled for its helpfulness head and its confidence.

python train_scripts/draw_candidates.py runs/cpu/pipeline candidates.jsonl

Give each row a "label" of four digits, by docs/labelling.md. Name the file in `confidence.judged`, and in `data.judged`
if it has training sentences. To share a file, remove `source` and `rewrite`: `source_id` and `edits` are enough.
"""

import argparse
import json
from dataclasses import astuple, replace
from pathlib import Path

from safemanifold_hf import SafeManifoldPipeline
from safemanifold_hf.data.ordering import source_id, stable_order
from safemanifold_hf.text.edits import find_edits
from safemanifold_hf.training.confidence import to_rewrite
from safemanifold_hf.training.config import load_config
from safemanifold_hf.training.rows import Rows

CHUNK = 32


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("model")
    parser.add_argument("output", type=Path)
    parser.add_argument("--config", type=Path, default=Path(__file__).with_name("configs") / "cpu.yaml")
    parser.add_argument("--data-dir", help="a folder with the public data sets, instead of downloading them")
    parser.add_argument("--aside", type=int, default=600, help="sentences set aside, beside the tuning comments'")
    parser.add_argument("--sentences", type=int, default=0, help="from the training data")
    parser.add_argument("--candidates", type=int, default=4, help="for each sentence")
    args = parser.parse_args()

    config, moderator = load_config(args.config), SafeManifoldPipeline.from_pretrained(args.model).moderator()
    config.data.data_dir = args.data_dir
    rows = Rows(config, moderator.tokenizer)
    tuning, aside = rows.for_calibration
    texts = [each.marked.text for each in tuning]
    texts += stable_order(each.marked.text for each in aside if each.action == "rewrite")[: args.aside]
    texts += stable_order(pair.source.text for pair in rows.corpus.real)[: args.sentences]
    search = replace(moderator.search, thorough=True)
    with args.output.open("w", encoding="utf-8") as file:
        for first in range(0, len(texts), CHUNK):
            flagged = to_rewrite(moderator, texts[first : first + CHUNK])
            search.start(list(flagged.values()))
            search.fork(list(flagged.values()), args.candidates - 1)
            for source, each in flagged.items():
                for candidate in each.candidates:
                    edits = list(map(astuple, find_edits(source, candidate.text)))
                    row = {"source": source, "rewrite": candidate.text, "source_id": source_id(source), "edits": edits}
                    print(json.dumps(row, ensure_ascii=False), file=file, flush=True)


if __name__ == "__main__":
    main()
