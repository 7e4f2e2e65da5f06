"""Which encoder should the guard read? Each learns civil from uncivil in one pass over the same real sentences.

python benchmarks/guard_encoders.py [--data-dir DIR]
"""

import argparse
import time
from contextlib import nullcontext
from itertools import islice
from pathlib import Path

import numpy as np
import torch
from torch import Tensor, nn
from transformers import AutoModel, AutoTokenizer, get_scheduler

from safemanifold_hf import __version__
from safemanifold_hf.backbone import BART_BASE, batches
from safemanifold_hf.backbone.int8_training import int8_copy, int8_is_fast
from safemanifold_hf.data.comments import Comment, read_comments, real_comments
from safemanifold_hf.data.holdout import HeldOut
from safemanifold_hf.data.ordering import stable_order
from safemanifold_hf.data.public import PublicData
from safemanifold_hf.evaluation.bootstrap import Estimate, Measurement, auc
from safemanifold_hf.evaluation.report import Table, write_report
from safemanifold_hf.models.lora import ENCODER_LAYERS, LowRankUpdates, find_layers
from safemanifold_hf.training.examples import batch_stream

LABELS = Path(__file__).parents[1] / "train_scripts/data/comments"
ENCODERS = {  # with their learning rates
    "BART-base's encoder, LoRA": (BART_BASE, 1e-3),
    "e5-small-v2, fully tuned": ("intfloat/e5-small-v2", 1.5e-4),
    "MiniLM-L6, fully tuned": ("sentence-transformers/all-MiniLM-L6-v2", 2e-4),
}
STEPS, BATCH_SIZE, FALSE_ALARMS = 200, 32, 0.07


class Classifier(nn.Module):
    """The word embeddings stay frozen, so that they need not be bundled."""

    def __init__(self, name: str) -> None:
        super().__init__()
        self.tokenizer, self.encoder = AutoTokenizer.from_pretrained(name), AutoModel.from_pretrained(name).eval()
        self.head, self.updates = nn.Linear(self.encoder.config.hidden_size, 2), None
        self.encoder.get_input_embeddings().requires_grad_(False)
        if name == BART_BASE:
            encoder = self.encoder.get_encoder().requires_grad_(False)
            self.updates = LowRankUpdates(find_layers(encoder, ENCODER_LAYERS), 16)
            self.encoder = int8_copy(encoder) if int8_is_fast(encoder.device) else encoder

    def forward(self, texts: list[str]) -> Tensor:
        batch = self.tokenizer(texts, padding=True, return_tensors="pt", return_token_type_ids=False)
        with self.updates.applied_to(self.encoder) if self.updates else nullcontext():
            weights, evidence = self.head(self.encoder(**batch).last_hidden_state).unbind(-1)
        return (weights.masked_fill(batch.attention_mask == 0, -torch.inf).softmax(1) * evidence).sum(1)

    def length(self, text: str) -> int:
        return len(self.tokenizer(text).input_ids)


def labelled(comments: list[Comment]) -> dict[str, bool]:
    sentences = (each for comment in comments for each in comment.sentences if len(each.marked.text) < 400)
    return {each.marked.text: each.action != "keep" for each in sentences}


def fit(model: Classifier, rows: dict[str, bool], learning_rate: float) -> None:
    texts, weights = list(rows), [weight for weight in model.parameters() if weight.requires_grad]
    optimizer = torch.optim.AdamW(weights, learning_rate, fused=True)
    schedule = get_scheduler("linear", optimizer, 30, STEPS)
    for batch in islice(batch_stream(list(map(model.length, texts)), BATCH_SIZE, 0), STEPS):
        wanted = torch.tensor([float(rows[texts[i]]) for i in batch])
        nn.functional.binary_cross_entropy_with_logits(model([texts[i] for i in batch]), wanted).backward()
        nn.utils.clip_grad_norm_(weights, 1)
        optimizer.step()
        schedule.step()
        optimizer.zero_grad()


@torch.no_grad()
def measure(model: Classifier, rows: dict[str, bool]) -> dict[str, Estimate | None]:
    made, start = list(batches(rows, model.length, 64)), time.perf_counter()
    scores = {text: score for batch in made for text, score in zip(batch, model(batch).tolist(), strict=True)}
    milliseconds = 1000 * (time.perf_counter() - start) / len(rows)
    uncivil, civil = ([scores[text] for text in rows if rows[text] == side] for side in (True, False))
    caught = np.array(uncivil) > np.quantile(civil, 1 - FALSE_ALARMS)
    return {
        "AUC": auc(uncivil, civil),
        f"Caught at {FALSE_ALARMS:.0%} false alarms": Measurement.mean_of(caught.tolist()).estimate(),
        "Milliseconds a sentence": Estimate(milliseconds, milliseconds, milliseconds),
    }


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("--data-dir", help="a folder with the public data sets, instead of downloading them")
    parser.add_argument("--output", type=Path, default=Path("runs/results/encoders"))
    args = parser.parse_args()

    public = PublicData(args.data_dir)
    held_out = HeldOut(public.evaluation_texts())
    train, tuning = (
        labelled(list(read_comments(LABELS, public.comments))),
        labelled(real_comments(public.comments, "tune")),
    )
    train = {
        text: train[text] for text in islice((t for t in stable_order(train) if t not in held_out), STEPS * BATCH_SIZE)
    }
    table = Table("Encoders for the guard", label="Encoder", intervals=["AUC"])
    for label, (name, learning_rate) in ENCODERS.items():
        torch.manual_seed(0)
        model = Classifier(name)
        fit(model, train, learning_rate)
        table.rows[label] = measure(model, tuning)
    args.output.mkdir(parents=True, exist_ok=True)
    print(write_report(args.output, [table], [], {"version": __version__, "judges": {}}))


if __name__ == "__main__":
    main()
