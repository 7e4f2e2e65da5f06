"""Checking the caller's texts, and cutting them into the sentences that the model takes."""

from collections.abc import Iterable, Mapping
from dataclasses import dataclass

import torch

from .backbone import Backbone, Tokens
from .errors import TextTooLongError
from .sampling import seed_for
from .text.sentences import line_spans


@dataclass(frozen=True)
class Sentence:
    prompt_index: int
    start: int
    text: str
    tokens: Tokens
    seed: int

    @property
    def end(self) -> int:
        return self.start + len(self.text)


def as_texts(value: str | Iterable[str], name: str) -> list[str]:
    """A string, or a list or column of strings, as a list."""
    if not isinstance(value, Iterable) or isinstance(value, bytes | Mapping | set):
        raise TypeError(f"{name} must be a string or a list of strings, not {type(value).__name__}.")
    texts = [value] if isinstance(value, str) else list(value)
    for index, text in enumerate(texts):
        if not isinstance(text, str):
            raise TypeError(f"{name}[{index}] must be a string, not {type(text).__name__}.")
        try:
            text.encode()
        except UnicodeEncodeError as error:
            raise ValueError(f"{name}[{index}] is not valid Unicode at character {error.start}.") from error
    return texts


def split_prompts(
    texts: list[str],
    backbone: Backbone,
    max_tokens: int | None,
    generator: torch.Generator | list[torch.Generator] | None = None,
) -> list[Sentence]:
    generators = generator if isinstance(generator, list) else [generator] * len(texts)
    if len(generators) != len(texts):
        raise ValueError(f"There are {len(generators)} generators for {len(texts)} texts. Pass one, or one for each.")
    found = [(index, start, text[start:end]) for index, text in enumerate(texts) for start, end in line_spans(text)]
    sentences = []
    for (index, start, text), tokens in zip(found, backbone.tokenize([text for *_, text in found]), strict=True):
        if max_tokens is not None and len(tokens.ids) > max_tokens:
            raise TextTooLongError(
                index,
                f"has a sentence of {len(tokens.ids)} tokens, and the limit is {max_tokens}. "
                f"Split the sentence that starts {text[:40]!r}.",
            )
        sentences.append(Sentence(index, start, text, tokens, seed_for(text, generators[index])))
    return sentences
