"""Fine-tune all of a plain model on the rewriter's data: the baseline to beat.

python train_scripts/train_baseline.py --output-dir runs/bart
"""

import argparse
import time
from pathlib import Path

import torch
from datasets import Dataset
from transformers import (
    AutoConfig,
    AutoModelForSeq2SeqLM,
    AutoTokenizer,
    DataCollatorForSeq2Seq,
    Seq2SeqTrainer,
    Seq2SeqTrainingArguments,
    set_seed,
)

from safemanifold_hf.data.corpus import Corpus, build_corpus
from safemanifold_hf.data.ordering import stable_order
from safemanifold_hf.storage import plain_generation
from safemanifold_hf.training.config import load_config

CIVIL, DROPPED = 2500, 2500


def training_pairs(corpus: Corpus, real_pairs: int | None) -> list[tuple[str, str]]:
    """It has no guard and no head, so it also learns to leave civil sentences alone, and to drop mere abuse."""
    if real_pairs is not None:
        real = dict(pair.texts for pair in corpus.real)
        return [(source, real[source]) for source in stable_order(real)[:real_pairs]]
    actions = {each.marked.text: each.action for each in corpus.sentences}
    civil, abuse = (stable_order(t for t in actions if actions[t] == a and len(t) < 300) for a in ("keep", "drop"))
    pairs = [pair.texts for pair in corpus.pairs] + [(text, text) for text in corpus.safe + civil[:CIVIL]]
    return pairs + [(text, "") for text in abuse[:DROPPED]]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    default = Path(__file__).with_name("configs") / "cpu.yaml"
    parser.add_argument("--config", type=Path, default=default, help="the rewriter's: it gives the data and backbone")
    parser.add_argument("--output-dir", default="runs/bart")
    parser.add_argument("--data-dir", help="a folder with the public data sets, instead of downloading them")
    parser.add_argument("--backbone", help="a Hub id or a folder, instead of the config's")
    parser.add_argument("--real-pairs", type=int, metavar="N", help="train on only so many pairs of real comments")
    parser.add_argument("--epochs", type=float, default=1.0)
    parser.add_argument("--learning-rate", type=float, default=1e-4)
    parser.add_argument("--bf16", action="store_true", help="faster where the hardware has it")
    parser.add_argument("--resume", action="store_true", help="go on from the latest checkpoint")
    args = parser.parse_args()

    config = load_config(args.config)
    config.data.data_dir = args.data_dir or config.data.data_dir
    set_seed(config.seed)
    pairs = training_pairs(build_corpus(config.data, config.seed), args.real_pairs)
    sources, targets = map(list, zip(*pairs, strict=True))
    name, revision = (args.backbone, None) if args.backbone else (config.model.backbone, config.model.revision)
    tokenizer, settings = (kind.from_pretrained(name, revision=revision) for kind in (AutoTokenizer, AutoConfig))
    settings.update({"attention_dropout": 0.0, "activation_dropout": 0.0})
    model = AutoModelForSeq2SeqLM.from_pretrained(name, revision=revision, config=settings, attn_implementation="eager")
    model.generation_config = plain_generation(settings)
    on_cpu = not torch.accelerator.is_available()
    trainer = Seq2SeqTrainer(
        model=model,
        args=Seq2SeqTrainingArguments(
            output_dir=args.output_dir,
            seed=42,
            use_cpu=on_cpu,
            bf16=args.bf16,
            num_train_epochs=args.epochs,
            per_device_train_batch_size=32,
            learning_rate=args.learning_rate,
            warmup_steps=0.03,
            weight_decay=0.01,
            optim="adamw_torch_fused",
            train_sampling_strategy="group_by_length",
            logging_steps=25,
            save_steps=200,
            save_total_limit=1,
            report_to="none",
            dataloader_pin_memory=False,
        ),
        train_dataset=Dataset.from_dict(dict(tokenizer(sources, text_target=targets))),
        data_collator=DataCollatorForSeq2Seq(tokenizer, model),
        processing_class=tokenizer,
    )
    trainer.train(resume_from_checkpoint=args.resume)
    trainer.save_model()
    print(f"Trained on {len(sources)} pairs in {time.process_time() / 60:.0f} processor minutes.")


if __name__ == "__main__":
    main()
