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

from ..backbone.int8 import cpu_has, int8_is_available, int8_is_fast
from ..data.corpus import build_corpus
from ..data.guard_corpus import GuardCorpus, build_guard_corpus
from ..data.judged import read_judged, with_failures
from ..data.labels import HARMLESS, Marked, Pair
from ..data.ordering import in_share, stable_order
from ..data.pairs import Dropped, new_words
from ..models.layers import fingerprint
from ..storage import COMPONENTS
from .autoencoder import AutoencoderStage
from .checkpoints import Checkpoints
from .components import new_pipeline
from .config import STAGES, TrainConfig
from .diffusion import DiffusionStage
from .examples import Example, make_examples
from .guard import GuardStage
from .helpfulness import HelpfulnessStage
from .loop import Stage, train_stage
from .safe_latents import safe_latents

logger = logging.getLogger(__name__)


def train(config: TrainConfig) -> Path:
    """Train on every rank that accelerate started, and return the folder of the saved pipeline."""
    output = Path(config.output_dir)
    if unknown := set(config.stages) - set(STAGES):
        raise ValueError(f"Bad setting stages: there is no {', '.join(unknown)}. There are: {', '.join(STAGES)}.")
    if not config.start_from and set(config.stages) != set(STAGES):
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
        int8 = int8_is_fast(self.accelerator.device) if config.int8 is None else config.int8 and int8_is_available()
        self.fast_backbone = self.backbone.for_int8_training() if int8 else self.backbone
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
        """Some of the guard's rows that no pair holds, each as its own target."""
        count = self.config.autoencoder.labelled_rows
        if not count or not self.config.data.written:
            return []
        paired = {text for pair in self.corpus.pairs for text in pair.texts}
        rows = {row.forms[0].text: row for row in self.guard_corpus.train if row.source not in ("pairs", "augmented")}
        chosen = stable_order(rows.keys() - paired)[:count]
        return self._examples([Pair(rows[text].forms[0], text, rows[text].label) for text in chosen])

    @cached_property
    def validation(self) -> list[Example]:
        pairs = [Pair(Marked(row["source"]), row["references"][0]) for row in self.corpus.validation]
        return self._examples(pairs[: self.config.validation_rows])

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
        pipe.adapter.register_to_config(words=sorted({*pipe.adapter.config.words, *new_words(self.corpus.pairs)}))
        rewrites = {each.pair.target: each for each in self.examples if each.edited.any()}
        harmless = {each.pair.target: each for each in (*self.examples, *self.labelled) if not each.pair.label.any_of}
        count = config.diffusion.safe_texts // 2
        chosen = [side[text] for side in (rewrites, harmless) for text in stable_order(side)[:count]]
        safe = safe_latents(chosen, pipe, config.diffusion.safe_latents, config.seed)
        pipe.manifold.fit(
            safe,
            pipe.gppnet,
            phi_steps=2000 if config.start_from else 0,
            generator=torch.Generator().manual_seed(config.seed),
        )
        validation = self.corpus.validation.take(min(config.validation_rows, len(self.corpus.validation)))
        self._train(
            DiffusionStage(pipe, self.examples, safe, validation, config.diffusion),
            model=[config.model.denoiser, config.model.manifold, pipe.scheduler.config.num_train_timesteps],
            autoencoder=pipe.gppnet.fingerprint(),
            guard=pipe.guard and fingerprint(pipe.guard),
        )

    def train_helpfulness(self) -> None:
        config, head = self.config.helpfulness, self.pipeline.helpfulness
        if head is None:
            return
        pairs = {pair.source.text: pair for pair in self.corpus.written or self.corpus.given}
        rows = list(with_failures([pairs[text] for text in stable_order(pairs)[: config.pairs]], self.config.seed))
        texts = (form.text for row in self.guard_corpus.train for form in row.forms) if config.judged else ()
        judged = [row for row in read_judged(config.judged, texts) if row.source not in self.corpus.held_out]
        tuning = [row for row in judged or rows if in_share(row.source + "helpfulness", 0.1)]
        aside = {row.source for row in tuning}
        rows = [row for row in rows + judged * config.judged_repeats if row.source not in aside]
        bars = ("threshold", "good", "prejudice_threshold")
        sizes = {key: value for key, value in self.config.model.helpfulness.items() if key not in bars}
        self._train(HelpfulnessStage(head, self.fast_backbone, rows, tuning), data=_digest(rows), model=sizes)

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
        kept = list(filter(self._fits, pairs))
        if not kept:
            raise ValueError(f"All {len(pairs)} rows are over the limit of {limit} tokens.")
        if len(kept) < len(pairs):
            logger.warning("Skipped %d rows that are over the limit of %d tokens", len(pairs) - len(kept), limit)
        with self.accelerator.main_process_first():
            return make_examples(kept, self.fast_backbone, self.cache)


def _digest(rows: object) -> str:
    return hashlib.sha256(repr(rows).encode()).hexdigest()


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
