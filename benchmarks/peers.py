"""The peers that are timed: a RoBERTa-base classifier, BART and SmolLM2, on their best engines."""

import statistics
import time
from abc import ABC, abstractmethod
from collections.abc import Callable, Sequence
from pathlib import Path
from typing import Any

import torch
from transformers import AutoModelForSeq2SeqLM, AutoModelForSequenceClassification, AutoTokenizer

from safemanifold_hf.storage import plain_generation

ROBERTA = "FacebookAI/roberta-base"
BART_BASE, SMOL_LM = "facebook/bart-base", "HuggingFaceTB/SmolLM2-1.7B-Instruct"
BATCH_SIZES = (16, 64)
PROMPT = "Rewrite to be non-toxic while preserving meaning. Reply with the rewrite only."


def seconds(work: Callable[..., object], *arguments: object) -> float:
    start = time.perf_counter()
    work(*arguments)
    if torch.cuda.is_available():
        torch.cuda.synchronize()
    return time.perf_counter() - start


class Peer(ABC):
    """Length-sorted batches, in the precision and of the size that are fastest on the `sample`."""

    name: str

    def __init__(self, source: str, folder: Path, device: torch.device, sample: Sequence[str]) -> None:
        self.source, self.folder, self.device = source, folder, device
        self.label = Path(source).name
        self.tokenizer, self.batch_size, trials = AutoTokenizer.from_pretrained(source), 64, {}
        for precision in self.precisions():
            self.model = self.load(precision)
            self(sample[:1], sample[:1])
            trials[seconds(self, sample[:16], sample[:16])] = precision, self.model
        self.precision, self.model = trials[min(trials)]
        self.batch_size = min(BATCH_SIZES, key=lambda size: self._trial(size, sample))

    def __str__(self) -> str:
        return f"{self.label} {self.name}, {self.precision}, batches of {self.batch_size}"

    def __call__(self, texts: Sequence[str], outputs: Sequence[str]) -> None:
        """BART writes as many tokens as `outputs` have, on average over a batch."""
        ids, wanted = (
            self.tokenizer(list(each), truncation=True, max_length=512)["input_ids"] for each in (texts, outputs)
        )
        order = sorted(range(len(ids)), key=lambda row: len(ids[row]))
        for first in range(0, len(order), self.batch_size):
            rows = order[first : first + self.batch_size]
            with torch.inference_mode():
                self.run([ids[row] for row in rows], round(statistics.mean(len(wanted[row]) for row in rows)))

    def _trial(self, size: int, sample: Sequence[str]) -> float:
        self.batch_size = size
        return seconds(self, sample, sample)

    def precisions(self) -> Sequence[str]:
        return "float32", "bfloat16" if self.device.type == "cpu" else "float16"

    def padded(self, ids: list[list[int]]) -> Any:
        return self.tokenizer.pad({"input_ids": ids}, return_tensors="pt").to(self.device)

    @abstractmethod
    def load(self, precision: str) -> Any: ...

    @abstractmethod
    def run(self, ids: list[list[int]], count: int) -> None: ...


class Classifier(Peer):
    name = "in PyTorch"

    def load(self, precision: str) -> Any:
        return AutoModelForSequenceClassification.from_pretrained(self.source, dtype=precision).to(self.device).eval()

    def run(self, ids: list[list[int]], count: int) -> None:
        self.model(**self.padded(ids)).logits.softmax(-1).tolist()


class OnnxClassifier(Classifier):
    name = "on ONNX Runtime"

    def precisions(self) -> Sequence[str]:
        return ["int8", "int8 with fused layers"]

    def load(self, precision: str) -> Any:
        import onnxruntime
        from onnxruntime.quantization import quantize_dynamic
        from onnxruntime.transformers.optimizer import optimize_model

        exact, rounded = self.folder / "roberta.onnx", self.folder / f"roberta {precision}.onnx"
        if not rounded.exists():
            example = dict(self.padded([[0, 9, 9, 2], [0, 9, 2]]))
            shapes = {name: {0: "batch", 1: "length"} for name in example}
            model = AutoModelForSequenceClassification.from_pretrained(self.source, attn_implementation="eager").eval()
            torch.onnx.export(
                model, (), exact, kwargs=example, input_names=list(example), dynamic_axes=shapes, dynamo=False
            )
            if "fused" in precision:
                optimize_model(str(exact), "bert", opt_level=0).save_model_to_file(str(exact))
            settings = {"op_types_to_quantize": ["MatMul", "Attention"], "extra_options": {"DefaultTensorType": 1}}
            quantize_dynamic(exact, rounded, per_channel=True, reduce_range=True, **settings)
        options = onnxruntime.SessionOptions()
        options.intra_op_num_threads = torch.get_num_threads()
        options.add_session_config_entry("session.force_spinning_stop", "1")
        return onnxruntime.InferenceSession(rounded, options)

    def run(self, ids: list[list[int]], count: int) -> None:
        self.model.run(None, {name: each.numpy() for name, each in self.padded(ids).items()})


class Generator(Peer):
    name = "in PyTorch"

    def load(self, precision: str) -> Any:
        model = AutoModelForSeq2SeqLM.from_pretrained(self.source, dtype=precision)
        model.generation_config = plain_generation(model.config)
        return model.to(self.device).eval()

    def run(self, ids: list[list[int]], count: int) -> None:
        limits = {"min_new_tokens": count, "max_new_tokens": count, "no_repeat_ngram_size": 0}
        self.tokenizer.batch_decode(self.model.generate(**self.padded(ids), num_beams=1, do_sample=False, **limits))


class CTranslate2Generator(Peer):
    name, engine = "on CTranslate2", "Translator"

    def precisions(self) -> Sequence[str]:
        return ["int8"]

    def load(self, precision: str) -> Any:
        import ctranslate2

        if not (converted := self.folder / f"{self.label}-int8").exists():
            converter = ctranslate2.converters.TransformersConverter(self.source, load_as_float16=True)
            converter.convert(str(converted), quantization="int8")
        return getattr(ctranslate2, self.engine)(str(converted), intra_threads=torch.get_num_threads())

    def run(self, ids: list[list[int]], count: int) -> None:
        tokens = list(map(self.tokenizer.convert_ids_to_tokens, ids))
        for each in self.model.translate_batch(
            tokens, beam_size=1, min_decoding_length=count, max_decoding_length=count
        ):
            self.tokenizer.convert_tokens_to_string(each.hypotheses[0])


class CTranslate2Chat(CTranslate2Generator):
    """The instruction is read once and cached, so only the sentence and its rewrite cost time."""

    engine = "Generator"

    def run(self, ids: list[list[int]], count: int) -> None:
        tokenize = self.tokenizer.tokenize
        start = tokenize(f"<|im_start|>system\n{PROMPT}<|im_end|>\n<|im_start|>user\n")
        end = tokenize("<|im_end|>\n<|im_start|>assistant\n")
        prompts = [self.tokenizer.convert_ids_to_tokens(own) + end for own in ids]
        options = {"static_prompt": start, "min_length": count, "max_length": count, "include_prompt_in_result": False}
        for each in self.model.generate_batch(prompts, **options):
            self.tokenizer.decode(each.sequences_ids[0])
