"""Fine-tune all of BART on the rewriter's pairs: the baseline to beat.

python train_scripts/train_baseline.py --output-dir runs/bart
"""

import argparse
import time
from pathlib import Path

import torch
from datasets import Dataset
from transformers import (
    AutoModelForSeq2SeqLM,
    AutoTokenizer,
    DataCollatorForSeq2Seq,
    Seq2SeqTrainer,
    Seq2SeqTrainingArguments,
    set_seed,
)

from safemanifold_hf.backbone.int8 import cpu_has
from safemanifold_hf.data.corpus import build_corpus
from safemanifold_hf.storage import resolve_folder
from safemanifold_hf.training.config import load_config


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    default = Path(__file__).with_name("configs") / "cpu.yaml"
    parser.add_argument("--config", type=Path, default=default, help="the rewriter's: it gives the data and backbone")
    parser.add_argument("--output-dir", default="runs/bart")
    parser.add_argument("--data-dir", help="a folder with the public data sets, instead of downloading them")
    parser.add_argument("--epochs", type=float, default=1.4, help="the default takes as long as the rewriter")
    parser.add_argument("--resume", action="store_true", help="go on from the latest checkpoint")
    args = parser.parse_args()

    config = load_config(args.config)
    config.data.data_dir = args.data_dir or config.data.data_dir
    set_seed(config.seed)
    sources, targets = map(
        list, zip(*(pair.texts for pair in build_corpus(config.data, config.seed).pairs), strict=True)
    )
    folder = resolve_folder(config.model.backbone, revision=config.model.revision)
    tokenizer = AutoTokenizer.from_pretrained(folder)
    model = AutoModelForSeq2SeqLM.from_pretrained(
        folder, attention_dropout=0.0, activation_dropout=0.0, attn_implementation="eager"
    )
    on_cpu = not torch.accelerator.is_available()
    trainer = Seq2SeqTrainer(
        model=model,
        args=Seq2SeqTrainingArguments(
            output_dir=args.output_dir,
            seed=42,
            use_cpu=on_cpu,
            bf16=on_cpu and cpu_has("avx512_bf16"),
            num_train_epochs=args.epochs,
            per_device_train_batch_size=32,
            learning_rate=1e-4,
            warmup_steps=40,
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
