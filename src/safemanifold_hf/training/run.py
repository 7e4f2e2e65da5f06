"""Every stage in turn, from the settings to a saved pipeline."""

import hashlib
import inspect
import json
import logging
from dataclasses import asdict
from pathlib import Path
from typing import Any

import torch
from accelerate import Accelerator

from ..backbone import Backbone
from ..data.corpus import Corpus, build_corpus
from ..data.guard_corpus import build_guard_corpus
from ..models import DecoderAdapter, Denoiser, GPPNet, Guard, ReconstructionNetwork, SafeManifold
from ..pipeline import MAX_SENTENCE_TOKENS, SafeManifoldPipeline
from ..scheduler import SafeManifoldScheduler
from ..storage import load_backbone
from .autoencoder import AutoencoderStage
from .checkpoints import Checkpoints
from .config import ModelConfig, TrainConfig
from .diffusion import DiffusionStage, encode_latents, fit_manifold
from .examples import make_examples
from .guard import GuardStage
from .loop import train_stage

logger = logging.getLogger(__name__)


def train(config: TrainConfig) -> Path:
    """Train on every rank that accelerate started, and return the folder of the saved pipeline."""
    output = Path(config.output_dir)
    if not config.resume and any(output.glob("checkpoints/*/step-*")):
        raise FileExistsError(f"{output} holds a run. Pass --resume to go on with it, or choose another --output-dir.")
    accelerator = _start_accelerator(config)
    backbone = load_backbone(config.model.backbone, config.model.revision)
    backbone.model.to(accelerator.device)
    torch.manual_seed(config.seed)
    parts = build_components(config.model, backbone)
    gppnet = parts["gppnet"]

    cache = Path(config.feature_cache or output / "features")
    with accelerator.main_process_first():
        corpus = build_corpus(config.data, config.seed)
        pairs = _within_limit([*corpus.pairs, *zip(corpus.safe, corpus.safe, strict=True)], backbone, config.model)
        examples = make_examples(pairs, corpus.toxic_words, backbone, cache)
        held = _within_limit(
            [(row["source"], row["references"][0]) for row in corpus.validation], backbone, config.model
        )
        held = held[: config.validation_rows]
        held_examples = dict(zip(held, make_examples(held, corpus.toxic_words, backbone, cache), strict=True))
    held_sources = {source for source, _ in held}
    validation = corpus.validation.select(
        [i for i, text in enumerate(corpus.validation["source"]) if text in held_sources]
    )
    logger.info("Training on %d rows, on %d rank(s)", len(examples), accelerator.num_processes)

    settings = _autoencoder_settings(config, corpus)
    autoencoder = AutoencoderStage(
        gppnet, parts["reconstruction"], parts["adapter"], backbone, examples, held_examples, config.autoencoder
    )
    checkpoints = Checkpoints(output / "checkpoints" / autoencoder.name, settings)
    train_stage(autoencoder, config.autoencoder, config, accelerator, checkpoints)
    autoencoder.half().float()  # round as storage will, so that the later stages fit the weights that are saved

    latents = encode_latents(examples, gppnet)
    manifold = parts["manifold"].to(accelerator.device)
    safe = fit_manifold(manifold, gppnet, [target for _, target in latents], config.diffusion.safe_latents, config.seed)
    pipeline = SafeManifoldPipeline(
        **parts,
        backbone=backbone.model,
        tokenizer=backbone.tokenizer,
        backbone_id=config.model.backbone,
        backbone_revision=config.model.revision,
        **config.model.pipeline,
    )
    settings |= {
        "diffusion": asdict(config.diffusion),
        "denoiser": config.model.denoiser,
        "manifold": config.model.manifold,
        "timesteps": pipeline.scheduler.config.num_train_timesteps,
        "autoencoder weights": gppnet.fingerprint(),
    }
    diffusion = DiffusionStage(pipeline, examples, latents, safe, validation, config.diffusion)
    checkpoints = Checkpoints(output / "checkpoints" / diffusion.name, settings)
    train_stage(diffusion, config.diffusion, config, accelerator, checkpoints)

    if config.guard.data.written:
        pipeline.register_modules(guard=train_guard(config, corpus, backbone, cache, accelerator))

    if accelerator.is_main_process:
        for name in ("gppnet", "reconstruction", "adapter", "denoiser", "guard"):
            if (part := getattr(pipeline, name)) is not None:
                part.half()
        # A backbone in a local folder could not be found again by its name.
        pipeline.save_pretrained(output / "pipeline", include_backbone=Path(config.model.backbone).is_dir())
        logger.info("Saved the pipeline in %s", output / "pipeline")
    accelerator.wait_for_everyone()
    accelerator.end_training()
    return output / "pipeline"


def train_guard(
    config: TrainConfig, corpus: Corpus, backbone: Backbone, cache: Path, accelerator: Accelerator
) -> Guard:
    """The guard depends on no other stage, so it can be trained again without them."""
    torch.manual_seed(config.seed)
    guard = Guard(feature_dim=backbone.model.config.d_model, **config.model.guard)
    with accelerator.main_process_first():
        rows = build_guard_corpus(config.guard.data, config.data, corpus, config.seed)
        stage = GuardStage(guard, rows, backbone, cache, config.guard)
    settings = {
        "seed": config.seed,
        "data": hashlib.sha256(repr(rows.train).encode()).hexdigest(),
        "guard": {
            name: value for name, value in asdict(config.guard).items() if name not in ("data", "max_false_alarms")
        },
        "model": [config.model.backbone, config.model.guard],
    }
    checkpoints = Checkpoints(Path(config.output_dir, "checkpoints", stage.name), settings)
    train_stage(stage, config.guard, config, accelerator, checkpoints)
    stage.half().float()
    stage.calibrate()
    logger.info("The guard's default threshold is %.2f", guard.config.threshold)
    return guard


def build_components(config: ModelConfig, backbone: Backbone) -> dict[str, Any]:
    """Untrained components that fit `backbone`, under their names in the pipeline."""
    if unknown := config.pipeline.keys() - inspect.signature(SafeManifoldPipeline).parameters.keys():
        raise ValueError(f"Bad setting model.pipeline: the pipeline has no {', '.join(unknown)}.")
    if unknown := config.guard.keys() - inspect.signature(Guard).parameters.keys():
        raise ValueError(f"Bad setting model.guard: the guard has no {', '.join(unknown)}.")
    sizes = {"feature_dim": backbone.model.config.d_model, "latent_dim": config.latent_dim}
    try:
        return {
            "gppnet": GPPNet(**sizes, **config.gppnet),
            "reconstruction": ReconstructionNetwork(**sizes, **config.reconstruction),
            "adapter": DecoderAdapter.for_decoder(backbone.model.get_decoder(), **config.adapter),
            "denoiser": Denoiser(**sizes, **config.denoiser),
            "manifold": SafeManifold(latent_dim=config.latent_dim, **config.manifold),
            "scheduler": SafeManifoldScheduler(**config.scheduler),
        }
    except TypeError as error:
        raise ValueError(f"Bad setting under model: {error}") from error


def _start_accelerator(config: TrainConfig) -> Accelerator:
    cuda = torch.cuda.is_available()
    precision = config.mixed_precision
    if precision == "auto":  # without hardware for it, bf16 is several times slower than fp32
        precision = "fp16" if cuda else "bf16" if torch.cpu._is_avx512_bf16_supported() else "no"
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


def _within_limit(pairs: list[tuple[str, str]], backbone: Backbone, config: ModelConfig) -> list[tuple[str, str]]:
    limit = config.pipeline.get("max_sentence_tokens", MAX_SENTENCE_TOKENS)
    kept = [pair for pair in pairs if all(len(tokens.ids) <= limit for tokens in backbone.tokenize(pair))]
    if not kept:
        raise ValueError(f"All {len(pairs)} rows are over the limit of {limit} tokens.")
    if len(kept) < len(pairs):
        logger.warning("Skipped %d rows that are over the limit of %d tokens", len(pairs) - len(kept), limit)
    return kept


def _autoencoder_settings(config: TrainConfig, corpus: Corpus) -> dict[str, Any]:
    model = asdict(config.model)
    return {
        "seed": config.seed,
        "data": hashlib.sha256(json.dumps([corpus.pairs, corpus.safe]).encode()).hexdigest(),
        "autoencoder": asdict(config.autoencoder),
        **{name: model[name] for name in ("backbone", "latent_dim", "gppnet", "reconstruction", "adapter")},
    }
