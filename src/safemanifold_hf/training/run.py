"""Every stage in turn, from the settings to a saved pipeline."""

import hashlib
import json
import logging
from dataclasses import asdict
from functools import cached_property
from pathlib import Path
from typing import Any

import torch
from accelerate import Accelerator
from datasets import Dataset

from ..backbone import Backbone
from ..backbone.int8_training import cpu_has, int8_is_available, int8_is_fast
from ..data.comments import real_comments
from ..data.corpus import build_corpus
from ..data.guard_corpus import GuardCorpus, build_guard_corpus
from ..data.labels import HARMLESS, Marked, Pair
from ..data.ordering import stable_order
from ..data.pairs import Dropped, new_words
from ..data.public import PublicData
from ..models.layers import fingerprint
from ..moderation.reader import Reader
from ..storage import COMPONENTS
from .autoencoder import AutoencoderStage
from .calibration import calibrate
from .checkpoints import Checkpoints
from .components import new_pipeline
from .config import STAGES, TrainConfig
from .decoder import DecoderStage
from .diffusion import DiffusionStage
from .examples import Example, as_viewed, make_examples
from .guard import GuardStage
from .helpfulness import HelpfulnessStage
from .helpfulness_rows import judged_rows, triaged_rows
from .loop import Stage, train_stage
from .plans import Plan, make_plans
from .safe_latents import safe_latents

logger = logging.getLogger(__name__)

HEAD_SETTINGS = ("threshold", "good", "prejudice_threshold", "drop_threshold", "block_threshold", "review_below")


def train(config: TrainConfig) -> Path:
    """Train on every rank that accelerate started, and return the folder of the saved pipeline."""
    output = Path(config.output_dir)
    if unknown := set(config.stages) - set(STAGES):
        raise ValueError(f"Bad setting stages: there is no {', '.join(unknown)}. There are: {', '.join(STAGES)}.")
    if not config.start_from and {*config.stages, "decoder"} != set(STAGES):
        raise ValueError("Bad setting stages: to train only some of them, name a pipeline in start_from.")
    if "autoencoder" in config.stages and "diffusion" not in config.stages:
        raise ValueError("Bad setting stages: new latents need the diffusion stage too.")
    if config.guard.retain and not (config.start_from and 0 < config.guard.retain <= 1):
        raise ValueError("Bad setting guard.retain: it is a share from 0 to 1 of the guard in start_from.")
    if not config.resume and any(output.glob("checkpoints/*/step-*")):
        raise FileExistsError(f"{output} holds a run. Pass --resume to go on with it, or choose another --output-dir.")
    run = Run(config)
    for name in STAGES:
        if name in config.stages:
            getattr(run, f"train_{name}")()
    return run.save()


class Run:
    def __init__(self, config: TrainConfig) -> None:
        self.config, self.accelerator = config, _start_accelerator(config)
        self.pipeline = new_pipeline(config).to(self.accelerator.device)
        self.backbone = self.pipeline.language_model
        self.fast_backbone = _fastest(self.backbone, config.int8, self.accelerator)
        self.cache = Path(config.feature_cache or Path(config.output_dir, "features"))
        with self.accelerator.main_process_first():
            self.corpus = build_corpus(config.data, config.seed)

    @cached_property
    def guard_corpus(self) -> GuardCorpus:
        with self.accelerator.main_process_first():
            return build_guard_corpus(self.config.guard.data, self.config.data, self.corpus, self.config.seed)

    @cached_property
    def examples(self) -> list[Example]:
        safe = [Pair(Marked(text, ()), text, HARMLESS) for text in self.corpus.safe]
        examples = self._examples(self.corpus.pairs + safe)
        self._write_dropped([pair for pair in self.corpus.pairs if not self._fits(pair)])
        logger.info("Training on %d rows, on %d rank(s)", len(examples), self.accelerator.num_processes)
        return examples

    @cached_property
    def labelled(self) -> list[Example]:
        """Some of the guard's rows that no pair holds, each as its own target. A quarter have harm that pairs lack."""
        count = self.config.autoencoder.labelled_rows
        if not count or not self.config.data.written:
            return []
        paired = {text for pair in self.corpus.pairs for text in pair.texts}
        rows = {row.forms[0].text: row for row in self.guard_corpus.train if row.source not in ("pairs", "augmented")}
        texts = stable_order(rows.keys() - paired)
        unpaired = [text for text in texts if {"threat", "sexual"} & set(rows[text].label.any_of)]
        chosen = list(dict.fromkeys([*unpaired[: count // 4], *texts]))[:count]
        return self._examples([Pair(rows[text].forms[0], text, rows[text].label) for text in chosen])

    @cached_property
    def validation(self) -> list[Example]:
        pairs = [Pair(Marked(row["source"]), row["references"][0]) for row in self.corpus.validation]
        return self._examples(pairs[: self.config.validation_rows])

    @cached_property
    def plans(self) -> list[Plan]:
        return make_plans(self.examples, self.pipeline, self.fast_backbone, self.config.diffusion.plan_only)

    @property
    def validation_rows(self) -> Dataset:
        return self.corpus.validation.take(min(self.config.validation_rows, len(self.corpus.validation)))

    def train_guard(self) -> None:
        guard = self.pipeline.guard
        if guard is None:
            return
        stage = GuardStage(guard, self.guard_corpus, self.fast_backbone, self.config.guard)
        if not self.config.start_from:
            stage.standardise()
        start = [weight.detach().clone() for weight in guard.parameters()]
        self._train(stage, data=_digest(self.guard_corpus.train), model=self.config.model.guard)
        if self.config.guard.retain:
            stage.blend(start, self.config.guard.retain)
        if self.config.guard.max_false_alarms:
            stage.calibrate(self.config.guard.max_false_alarms)
        self.pipeline.register_modules(gate=None)  # it was distilled from the guard as it was
        logger.info("The guard's default threshold is %.2f", guard.config.threshold)

    def train_autoencoder(self) -> None:
        pipe, model = self.pipeline, self.config.model
        stage = AutoencoderStage(
            pipe.gppnet,
            pipe.reconstruction,
            pipe.adapter,
            self.fast_backbone,
            self.examples,
            self.labelled,
            self.validation,
            self.config.autoencoder,
        )
        data = _digest([each.pair for each in (*self.examples, *self.labelled)])
        self._train(stage, data=data, model=[model.latent_dim, model.gppnet, model.reconstruction, model.adapter])

    def train_diffusion(self) -> None:
        pipe, config = self.pipeline, self.config
        if words := pipe.adapter.config.words:
            pipe.adapter.register_to_config(words=sorted({*words, *new_words(self.corpus.pairs)}))
        rewrites = {each.pair.target: each for each in self.examples if each.edited.any()}
        harmless = {each.pair.target: each for each in (*self.examples, *self.labelled) if not each.pair.label.any_of}
        count = config.diffusion.safe_texts // 2
        chosen = [side[text] for side in (rewrites, harmless) for text in stable_order(side)[:count]]
        safe = safe_latents(chosen, pipe, config.diffusion.safe_latents, config.seed, config.diffusion.plan_only)
        pipe.manifold.fit(
            safe,
            pipe.gppnet,
            phi_steps=2000 if config.start_from else 0,
            generator=torch.Generator().manual_seed(config.seed),
        )
        self._train(
            DiffusionStage(pipe, self.examples, self.plans, safe, self.validation_rows, config.diffusion),
            model=[config.model.denoiser, config.model.manifold, pipe.scheduler.config.num_train_timesteps],
            autoencoder=pipe.gppnet.fingerprint(),
            guard=pipe.guard and fingerprint(pipe.guard),
        )

    def train_decoder(self) -> None:
        pipe, config = self.pipeline, self.config.decoder
        if config.epochs or config.steps:
            self._train(
                DecoderStage(pipe, self.fast_backbone, self.examples, self.plans, self.validation_rows, config),
                data=_digest([each.pair for each in self.examples]),
                denoiser=fingerprint(pipe.denoiser),
            )

    def train_helpfulness(self) -> None:
        config, head = self.config.helpfulness, self.pipeline.helpfulness
        if head is None:
            return
        comments = (
            real_comments(PublicData(self.config.data.data_dir).comments, "tune") if self.corpus.sentences else []
        )
        sentences = [sentence for comment in comments for sentence in comment.sentences]
        texts = (form.text for row in self.guard_corpus.train for form in row.forms) if config.judged else ()
        rows, tuning = judged_rows(config, self.corpus, texts, sentences, self.config.seed)
        if head.config.triage:
            more = triaged_rows(config, self.corpus, sentences)
            rows, tuning = rows + more[0], tuning + more[1]
        if config.from_guard and not any(up.weight.any() for _, up in head.updates):
            head.updates.take_over(self.pipeline.guard.updates)
        logger.info("The helpfulness head has %d rows, and %d to tune on", len(rows), len(tuning))
        stage = HelpfulnessStage(head, self.fast_backbone, rows, tuning)
        sizes = {key: value for key, value in self.config.model.helpfulness.items() if key not in HEAD_SETTINGS}
        self._train(stage, data=_digest(rows), model=sizes)
        if self.pipeline.guard is not None:
            calibrate(self.pipeline, stage, sentences)

    def save(self) -> Path:
        pipe, folder = self.pipeline, Path(self.config.output_dir, "pipeline")
        if self.accelerator.is_main_process:
            for name in COMPONENTS:
                if isinstance(part := getattr(pipe, name), torch.nn.Module):
                    part.half()
            # A backbone in a local folder could not be found again by its name.
            pipe.save_pretrained(folder, include_backbone=Path(pipe.config.backbone_id).is_dir())
            logger.info("Saved the pipeline in %s", folder)
        self.accelerator.wait_for_everyone()
        self.accelerator.end_training()
        return folder

    def _train(self, stage: Stage, **depends_on: Any) -> None:
        """Afterwards the weights are rounded as storage will round them, so that later stages fit what is saved."""
        config = self.config
        own = getattr(config, stage.name)
        apart = ("data", "judged", "max_false_alarms", "retain")
        settings = {name: value for name, value in asdict(own).items() if name not in apart}
        depends_on |= {"seed": config.seed, "backbone": config.model.backbone, stage.name: settings}
        if config.start_from:
            depends_on["start_from"] = config.start_from
        checkpoints = Checkpoints(Path(config.output_dir, "checkpoints", stage.name), depends_on)
        train_stage(stage, own, config, self.accelerator, checkpoints)
        stage.half().float()

    def _fits(self, pair: Pair) -> bool:
        return all(len(each.ids) <= self.config.data.max_tokens for each in self.backbone.tokenize(pair.texts))

    def _write_dropped(self, too_long: list[Pair]) -> None:
        dropped = dict.fromkeys(
            [*self.corpus.dropped, *(Dropped(*pair.texts, "is over max_tokens") for pair in too_long)]
        )
        path = Path(self.config.output_dir, "dropped_pairs.jsonl")
        if self.accelerator.is_main_process:
            path.parent.mkdir(parents=True, exist_ok=True)
            path.write_text("".join(json.dumps(each._asdict()) + "\n" for each in dropped), encoding="utf-8")
        logger.info("Dropped %d pairs. %s has each, with its reason", len(dropped), path)

    def _examples(self, pairs: list[Pair]) -> list[Example]:
        limit = self.config.data.max_tokens
        reader = Reader(self.backbone.sentence_tokenizer, limit)
        kept = [as_viewed(pair, reader) for pair in pairs if self._fits(pair)]
        if not kept:
            raise ValueError(f"All {len(pairs)} rows are over the limit of {limit} tokens.")
        if len(kept) < len(pairs):
            logger.warning("Skipped %d rows that are over the limit of %d tokens", len(pairs) - len(kept), limit)
        with self.accelerator.main_process_first():
            return make_examples(kept, self.fast_backbone, self.cache)


def _digest(rows: object) -> str:
    return hashlib.sha256(repr(rows).encode()).hexdigest()


def _fastest(backbone: Backbone, int8: bool | None, accelerator: Accelerator) -> Backbone:
    """With AMX, products in bf16 cost less than rounding to int8 does."""
    device = accelerator.device
    if int8 is None and device.type == "cpu" and accelerator.mixed_precision == "bf16" and cpu_has("amx_bf16"):
        return backbone.for_bf16_training()
    int8 = int8_is_fast(device) if int8 is None else int8 and int8_is_available()
    return backbone.for_int8_training() if int8 else backbone


def _start_accelerator(config: TrainConfig) -> Accelerator:
    cuda = torch.cuda.is_available()
    precision = config.mixed_precision
    if precision == "auto":  # without hardware for it, bf16 is several times slower than fp32
        precision = "fp16" if cuda else "bf16" if cpu_has("avx512_bf16") else "no"
    accelerator = Accelerator(
        cpu=not torch.accelerator.is_available(),  # or several CPU ranks would each train alone
        mixed_precision=precision,
        log_with=config.tracker,
        project_dir=config.output_dir,
        step_scheduler_with_optimizer=False,
    )
    accelerator.init_trackers("logs")
    if not accelerator.is_main_process:
        logging.getLogger("safemanifold_hf").setLevel(logging.ERROR)
    return accelerator
