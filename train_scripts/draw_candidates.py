"""Draw a pipeline's rewrites of real sentences, to be judged for its helpfulness head and its confidence.

python train_scripts/draw_candidates.py runs/cpu/pipeline candidates.jsonl

Add `"good": true` or `false` to each row, and name the file in `helpfulness.judged`. Before a file is shared, remove
`source` and `rewrite` from its rows: `source_id` and `edits` are enough.
"""

import argparse
import json
from collections.abc import Iterator, Sequence
from dataclasses import astuple
from pathlib import Path

import torch

from safemanifold_hf import SafeManifoldPipeline
from safemanifold_hf.backbone import batches
from safemanifold_hf.data.comments import real_comments
from safemanifold_hf.data.corpus import build_corpus, is_for_calibration
from safemanifold_hf.data.ordering import source_id, stable_order
from safemanifold_hf.data.public import PublicData
from safemanifold_hf.moderation.policy import Policy
from safemanifold_hf.moderation.reader import Reader
from safemanifold_hf.moderation.screening import Screen
from safemanifold_hf.moderation.search import Candidate, Search
from safemanifold_hf.sampling import SamplingOptions
from safemanifold_hf.text.edits import find_edits
from safemanifold_hf.training.config import load_config


@torch.no_grad()
def candidates(pipe: SafeManifoldPipeline, texts: Sequence[str], count: int) -> Iterator[Candidate]:
    """Those of `count` samples of each flagged text that pass the guard."""
    config, guard = pipe.config, pipe.guard.config
    reader = Reader(pipe.language_model.sentence_tokenizer, config.max_sentence_tokens)
    screen = Screen(pipe.language_model.scorer(pipe.guard), reader, Policy.of(guard.categories, guard.threshold))
    sampling = config.num_inference_steps, config.guidance_scale, pipe.manifold, config.projection_strength
    options = SamplingOptions(*sampling, config.projection_interval)
    search = Search(pipe._candidates, options, screen, pipe.language_model, None, 64)
    sentences = [each for each in map(reader.whole, texts) if len(each.tokens.ids) <= config.max_sentence_tokens]
    for batch in batches(sentences, lambda each: len(each.tokens.ids), 128):
        verdicts = zip(batch, screen.judge(batch), strict=True)
        yield from search.draw(
            [each for each in verdicts if screen.policy.calling_for(each[1].flagged, "rewrite")], count
        )


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("model")
    parser.add_argument("output", type=Path)
    parser.add_argument("--config", type=Path, default=Path(__file__).with_name("configs") / "cpu.yaml")
    parser.add_argument("--data-dir", help="a folder with the public data sets, instead of downloading them")
    parser.add_argument("--sentences", type=int, default=4000, help="from training data, beside those set aside")
    parser.add_argument("--samples", type=int, default=2, help="of each sentence")
    args = parser.parse_args()

    data = load_config(args.config).data
    data.data_dir = args.data_dir
    real = build_corpus(data).sentences
    tuning = (
        each for comment in real_comments(PublicData(data.data_dir).comments, "tune") for each in comment.sentences
    )
    texts = [each.marked.text for each in tuning if each.action != "block"]
    uncivil = [each.marked.text for each in real if each.action == "rewrite"]
    texts += filter(is_for_calibration, uncivil)
    texts += stable_order(text for text in uncivil if not is_for_calibration(text))[: args.sentences]
    with args.output.open("w", encoding="utf-8") as file:
        for each in candidates(
            SafeManifoldPipeline.from_pretrained(args.model), list(dict.fromkeys(texts)), args.samples
        ):
            source, rewrite = each.source.sentence.view.original, each.sentence.view.original
            row = {
                "source": source,
                "rewrite": rewrite,
                "source_id": source_id(source),
                "edits": list(map(astuple, find_edits(source, rewrite))),
                "log_probability": round(each.log_probability, 3),
            }
            print(json.dumps(row, ensure_ascii=False), file=file, flush=True)


if __name__ == "__main__":
    main()
