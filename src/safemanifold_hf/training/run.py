"""Every stage in turn, from the settings to a saved pipeline."""

import copy
import hashlib
import logging
from dataclasses import asdict, fields, replace
from functools import cached_property
from pathlib import Path
from typing import Any

import torch
from accelerate import Accelerator

from ..data.judged import read_judged
from ..data.ordering import stable_order
from ..learning.adapting import cached
from ..models.backbone import Backbone
from ..models.layers import fingerprint
from ..moderation.reader import Reader, Sentence
from ..storage import COMPONENTS
from .adapter import AdapterStage
from .checkpoints import Checkpoints, refuse_old_runs
from .components import new_pipeline
from .confidence import calibrate
from .config import STAGES, DetectorConfig, TrainConfig
from .diffusion import DiffusionStage, safe_latents
from .gate import set_bars
from .gppnet import GPPNetStage
from .guard import DetectorStage
from .loop import Stage, train_stage
from .plans import Plan, make_plans
from .reconstruction import ReconstructionStage
from .rows import Rows

logger = logging.getLogger(__name__)

HALF = {"bf16": torch.bfloat16, "fp16": torch.float16}
PLANNING = ("gppnet", "diffusion", "reconstruction")


def train(config: TrainConfig) -> Path:
    """Train on every rank that accelerate started, and return the folder of the saved pipeline."""
    output, stages = Path(config.output_dir), set(config.stages)
    if unknown := stages - set(STAGES):
        raise ValueError(f"Bad setting stages: there is no {', '.join(unknown)}. There are: {', '.join(STAGES)}.")
    if config.adapter_from:
        stages -= {"adapter", "guard", "gate"}
    if not config.start_from and not stages >= set(PLANNING if config.adapter_from else STAGES):
        raise ValueError("Bad setting stages: to train only some of them, name a pipeline in start_from.")
    for first, reader in zip(("adapter", *PLANNING), PLANNING, strict=False):
        if first in stages and reader not in stages:
            raise ValueError(f"Bad setting stages: after {first}, the {reader} stage must run too.")
    if not config.resume and any(output.glob("checkpoints/*/step-*")):
        raise FileExistsError(f"{output} holds a run. Pass --resume to go on with it, or choose another --output-dir.")
    refuse_old_runs(output / "checkpoints")
    run = Run(config)
    for name in STAGES:
        if name in stages:
            getattr(run, f"train_{name}")()
    return run.save()


class Run:
    """Without written rows the guard learns only to plan, and the pipeline is saved without it."""

    def __init__(self, config: TrainConfig) -> None:
        self.config, self.accelerator = config, _start_accelerator(config)
        self.pipe = new_pipeline(config).to(self.accelerator.device)
        self.pipe.int8, self.is_guarded = (
            config.int8,
            bool(config.data.written or config.start_from or config.adapter_from),
        )
        self.read = Reader(self.pipe.sentence_tokenizer, max_tokens=0).whole
        with self.accelerator.main_process_first():
            self.rows = Rows(config, self.pipe.sentence_tokenizer)

    @cached_property
    def guard_stage(self) -> DetectorStage:
        """The guard's head on features that are computed once."""
        corpus, trains = self.rows.with_mined(self.config.guard), self.config.guard.epochs or self.config.guard.steps
        forms = (form for row in (corpus.train if trains else ()) for form in row.forms)
        encode = cached(self.pipe.backend.features, (self.read(form.text).tokens for form in forms))
        return DetectorStage("guard", self.pipe.guard.eval(), corpus, self.pipe.sentence_tokenizer, self.read, encode)

    @cached_property
    def plans(self) -> dict[str, list[Plan]]:
        """For the sources of pairs, for safe text, for harm that has no rewrite, and for validation."""
        rows, count = self.rows, self.config.plan_rows
        labels = {row.forms[0].text: row.label for row in rows.unpaired.train}
        harmless = [text for text, label in labels.items() if not label.any_of] or [each.target for each in rows.pairs]
        texts = {
            "paired": stable_order(each.source.text for each in rows.pairs)[:count],
            "safe": stable_order(rows.corpus.safe)[:count] + stable_order(harmless)[: count // 4],
            "unpaired": stable_order(text for text, label in labels.items() if label.any_of)[: count // 4],
            "validation": [each.source.text for each in rows.validation],
        }
        return {name: make_plans(own, self.pipe) for name, own in texts.items()}

    def train_adapter(self) -> None:
        pipe, rows, config = self.pipe, self.rows, self.config
        if self.accelerator.is_main_process:
            rows.write_dropped(Path(config.output_dir, "dropped_pairs.jsonl"))
        logger.info("Training on %d pairs, on %d rank(s)", len(rows.pairs), self.accelerator.num_processes)
        model, had_gate = pipe.backbone, pipe.gate and pipe.gate.fits(pipe.guard)
        if dtype := HALF.get(self.accelerator.mixed_precision):  # or autocast would convert every weight at each step
            model = copy.deepcopy(model).to(dtype)
            if model.device.type == "cpu":
                model.set_attn_implementation("eager")
        data = rows.pairs, rows.validation, rows.judged, (corpus := rows.with_mined(config.adapter))
        stage = AdapterStage(
            Backbone(model, pipe.tokenizer), pipe.adapter, pipe.guard, pipe.helpfulness, *data, config.adapter
        )
        if not config.start_from:
            with self.accelerator.autocast():
                stage.standardise()
        self._train(
            stage,
            data=_digest([rows.pairs, rows.judged, corpus.train]),
            model=[config.model.adapter, config.model.guard],
        )
        pipe.guard.register_to_config(adapter_fingerprint=pipe.adapter.fingerprint())
        if had_gate:  # the guard has moved with the features, but its standard is the same
            pipe.gate.register_to_config(guard_fingerprint=fingerprint(pipe.guard))

    def train_guard(self) -> None:
        if self.config.data.written:
            self._detect(self.guard_stage, self.config.guard, adapter=self.pipe.adapter.fingerprint())

    def train_gate(self) -> None:
        gate, config = self.pipe.gate, self.config.gate
        if gate is None:
            return

        def read(text: str) -> Sentence:
            sentence = self.read(text)
            return replace(sentence, tokens=gate.vocabulary.tokenize(sentence.view.text))

        stage = DetectorStage("gate", gate, self.rows.with_mined(config), gate.vocabulary.tokenizer, read, gate.encode)
        self._detect(stage, config, model=[self.config.model.gate_encoder, self.config.model.gate])
        if config.max_false_alarms:
            rows = [row for row in stage.tuning if row.source in config.max_false_alarms]
            set_bars(gate, self.pipe.guard, rows, stage.scores(rows), self.guard_stage.scores(rows), config.max_missed)
        gate.register_to_config(guard_fingerprint=fingerprint(self.pipe.guard))

    def train_gppnet(self) -> None:
        plans, model = self.plans, self.config.model
        stage = GPPNetStage(self.pipe.gppnet, plans["paired"] + plans["safe"] + plans["unpaired"])
        self._train(
            stage, model=[model.latent_dim, model.gppnet], rows=len(stage.lengths), guard=fingerprint(self.pipe.guard)
        )

    def train_diffusion(self) -> None:
        pipe, config, plans = self.pipe, self.config, self.plans["paired"] + self.plans["safe"]
        safe = safe_latents(plans, pipe.gppnet, config.diffusion.safe_latents, config.seed)
        generator = torch.Generator().manual_seed(config.seed)
        pipe.manifold.fit(safe, pipe.gppnet, phi_steps=2000 if config.start_from else 0, generator=generator)
        model = [config.model.denoiser, config.model.manifold, pipe.scheduler.config.num_train_timesteps]
        self._train(DiffusionStage(pipe, plans, safe, config.diffusion), model=model, gppnet=pipe.gppnet.fingerprint())

    def train_reconstruction(self) -> None:
        pipe, plans = self.pipe, self.plans
        stage = ReconstructionStage(pipe, plans["paired"] + plans["safe"], plans["validation"])
        self._train(stage, model=self.config.model.reconstruction, denoiser=fingerprint(pipe.denoiser))

    def train_confidence(self) -> None:
        if self.is_guarded:
            tuning, aside = self.rows.for_calibration
            judged = read_judged(self.config.confidence.judged, (each.marked.text for each in (*tuning, *aside)))
            calibrate(self.pipe, tuning, aside, list(judged))

    def save(self) -> Path:
        pipe, folder = self.pipe, Path(self.config.output_dir, "pipeline")
        if self.accelerator.is_main_process:
            if not self.is_guarded:
                pipe.register_modules(guard=None, helpfulness=None)
            for name in COMPONENTS:
                if isinstance(part := getattr(pipe, name), torch.nn.Module):
                    part.half()
            pipe.save_pretrained(folder)
            logger.info("Saved the pipeline in %s", folder)
        self.accelerator.wait_for_everyone()
        self.accelerator.end_training()
        return folder

    def _detect(self, stage: DetectorStage, config: DetectorConfig, **depends_on: Any) -> None:
        if config.epochs or config.steps:
            self._train(stage, data=_digest(stage.detection.rows), **depends_on)
        if config.max_false_alarms:
            stage.calibrate(config.max_false_alarms)

    def _train(self, stage: Stage, **depends_on: Any) -> None:
        """Afterwards the weights are rounded as storage will round them, so that later stages fit what is saved."""
        config, own = self.config, getattr(self.config, stage.name)
        settings = {each.name: asdict(own)[each.name] for each in fields(own) if each.compare}
        depends_on |= {"seed": config.seed, "backbone": config.model.backbone, stage.name: settings}
        if config.start_from:
            depends_on["start_from"] = config.start_from
        checkpoints = Checkpoints(Path(config.output_dir, "checkpoints", stage.name), depends_on)
        train_stage(stage, own, config, self.accelerator, checkpoints)
        stage.half().float()


def _digest(rows: object) -> str:
    return hashlib.sha256(repr(rows).encode()).hexdigest()


def _start_accelerator(config: TrainConfig) -> Accelerator:
    accelerator = Accelerator(
        cpu=not torch.accelerator.is_available(),  # or several CPU ranks would each train alone
        mixed_precision=config.mixed_precision,
        log_with=config.tracker,
        project_dir=config.output_dir,
        step_scheduler_with_optimizer=False,
    )
    accelerator.init_trackers("logs")
    if not accelerator.is_main_process:
        logging.getLogger("safemanifold_hf").setLevel(logging.ERROR)
    return accelerator
