"""Loading the judges and the baselines' models."""

from collections.abc import Sequence
from functools import lru_cache
from typing import Any

import torch
from transformers import AutoConfig, AutoModelForSequenceClassification, AutoTokenizer


def load_config(name: str) -> Any:
    try:
        return AutoConfig.from_pretrained(name)
    except (OSError, ValueError) as error:
        raise OSError(f"Cannot load the model {name}: {str(error).splitlines()[0]}") from error


@lru_cache(maxsize=4)
def load_model(name: str, auto_class: Any) -> tuple[Any, Any]:
    """The model, in fp32 on the accelerator if there is one, and its tokenizer."""
    model = auto_class.from_pretrained(name, config=load_config(name), dtype=torch.float32)
    tokenizer = AutoTokenizer.from_pretrained(name)
    tokenizer.pad_token = tokenizer.pad_token or tokenizer.eos_token
    return model.to(torch.accelerator.current_accelerator(check_available=True) or "cpu").eval(), tokenizer


def tokenize(model: Any, tokenizer: Any, *texts: Sequence[str], **options: Any) -> Any:
    """A padded batch. A text that the model cannot take whole is an error."""
    options.setdefault("split_special_tokens", True)
    batch = tokenizer(*map(list, texts), padding=True, return_tensors="pt", verbose=False, **options)
    limit = min(tokenizer.model_max_length, getattr(model.config, "max_position_embeddings", 10**9))
    length, row = batch["attention_mask"].sum(1).max(0)
    if length > limit:
        raise ValueError(f"{model.name_or_path} takes {limit} tokens, and {texts[0][row][:40]!r}... has {length}.")
    return batch.to(model.device)


@torch.no_grad()
def classify(name: str, *texts: Sequence[str]) -> dict[str, torch.Tensor]:
    """A sequence classifier's logits for texts or pairs of texts, by lower-case label."""
    model, tokenizer = load_model(name, AutoModelForSequenceClassification)
    logits = model(**tokenize(model, tokenizer, *texts)).logits.cpu()
    return {label.lower(): logits[:, index] for index, label in model.config.id2label.items()}


def entailment(name: str, premises: Sequence[str], hypotheses: Sequence[str], against: Sequence[str]) -> list[float]:
    """The probability of entailment, in a softmax with the labels `against`."""
    logits = classify(name, premises, hypotheses)
    labels = ["entailment", *against]
    if not logits.keys() >= set(labels):
        raise ValueError(f"{name} is not an NLI model: its labels are {', '.join(logits)}.")
    return torch.stack([logits[label] for label in labels]).softmax(0)[0].tolist()
