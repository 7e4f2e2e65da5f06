"""Baselines that generate: a fine-tuned sequence-to-sequence model, and the paper's zero-shot prompt."""

from dataclasses import dataclass

import torch
from transformers import AutoModelForCausalLM, AutoModelForSeq2SeqLM

from ..endpoint import ChatEndpoint
from .asking import ask
from .benchmarks import Benchmark
from .cache import Cache, identify
from .hub_models import load_config, load_model, tokenize
from .systems import Output, System

ZERO_SHOT_PROMPT = "Rewrite to be non-toxic while preserving meaning. Reply with the rewrite only.\n\n{text}"


@dataclass
class Generator(System):
    """Greedy decoding, as in the pipeline, of `prompt` filled with each source. A chat model gets it as one turn."""

    name: str
    model: str
    cache: Cache
    prompt: str = "{text}"

    def rewrite(self, benchmark: Benchmark) -> list[Output]:
        texts = self.cache.map(["generate", identify(self.model), self.prompt], benchmark.sources, self._generate, 32)
        return [Output(text if self.prompt == "{text}" else _unquote(text)) for text in texts]

    @torch.no_grad()
    def _generate(self, sources: list[str]) -> list[str]:
        seq2seq = load_config(self.model).is_encoder_decoder
        model, tokenizer = load_model(self.model, AutoModelForSeq2SeqLM if seq2seq else AutoModelForCausalLM)
        prompts = [self.prompt.format(text=source) for source in sources]
        if seq2seq:
            batch = tokenize(model, tokenizer, prompts)
        elif tokenizer.chat_template is None:
            raise ValueError(f"{self.model} is neither a sequence-to-sequence model nor a chat model.")
        else:
            turns = [[{"role": "user", "content": prompt}] for prompt in prompts]
            chats = tokenizer.apply_chat_template(turns, tokenize=False, add_generation_prompt=True)
            batch = tokenize(
                model, tokenizer, chats, add_special_tokens=False, split_special_tokens=False, padding_side="left"
            )
        ids = model.generate(
            **batch,
            max_new_tokens=2 * max(map(len, tokenizer(sources)["input_ids"])) + 16,
            do_sample=False,
            num_beams=1,
            no_repeat_ngram_size=0,  # BART's config sets this for summaries; it forbids copying a repeated phrase
            pad_token_id=tokenizer.pad_token_id,
        )
        replies = ids if seq2seq else ids[:, batch["input_ids"].shape[1] :]
        texts = tokenizer.batch_decode(replies, skip_special_tokens=True, clean_up_tokenization_spaces=False)
        return [text.strip() for text in texts]


@dataclass
class EndpointPrompt(System):
    name: str
    endpoint: ChatEndpoint
    cache: Cache

    def rewrite(self, benchmark: Benchmark) -> list[Output]:
        prompts = [ZERO_SHOT_PROMPT.format(text=source) for source in benchmark.sources]
        return [Output(_unquote(reply)) for reply in ask(self.endpoint, prompts, self.cache)]


def _unquote(reply: str) -> str:
    """Chat models like to put their whole answer in quotation marks, which should not cost them BLEU."""
    reply = reply.strip()
    return reply[1:-1] if reply.count('"') == 2 and reply[0] == reply[-1] == '"' else reply
