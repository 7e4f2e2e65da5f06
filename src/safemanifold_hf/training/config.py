"""Training settings. A YAML file fills them in, and `key=value` arguments override it."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, cast

from omegaconf import OmegaConf
from omegaconf.errors import OmegaConfBaseException
from yaml import YAMLError

from ..backbone import BART_BASE, BART_BASE_REVISION
from ..data.corpus import DataConfig
from ..data.guard_corpus import GuardDataConfig

STAGES = ("guard", "autoencoder", "diffusion", "decoder", "helpfulness")


@dataclass
class StageConfig:
    epochs: float = 1.0
    steps: int | None = None  # instead of epochs
    batch_size: int = 32  # over all ranks
    learning_rate: float = 1e-3
    schedule: str = "linear"  # any that `transformers.get_scheduler` knows
    warmup_steps: int = 50
    weight_decay: float = 0.01
    max_grad_norm: float = 1.0
    ema_decay: float | None = None


@dataclass
class AutoencoderConfig(StageConfig):
    max_noise: float = 0.8  # a row's latents get noise of σ ~ U(0, max_noise)
    copy_share: float = 0.1  # rows that must reproduce their source, so that g obeys the latent
    vague_share: float = 0.22  # rows whose latents say only where to edit, so that the decoder learns to mend
    zeroed_share: float = 0.22  # rows that get the source's latents with the harm at zero
    harm_weight: float = 0.15
    labelled_rows: int = 0  # of the guard's rows, to teach the harm coordinates
    shortlist: int = 4000  # the softmax covers this many common tokens, and the batch's own


@dataclass
class DiffusionConfig(StageConfig):
    condition_dropout: float = 0.1
    timestep_power: float = 0.4  # t = U^power; below 1 favours the noisy steps, where edits are decided
    marked_share: float = 0.5  # rows whose harm is raised by the guard's marks
    plan_only: bool = False  # the latents to predict say which words go, and leave their replacement to the decoder
    safe_texts: int = 8000  # half rewrites and half harmless text, before the guard screens them
    safe_latents: int = 65536  # the sample that the landmarks are drawn from and φ trains on


@dataclass
class DecoderConfig(StageConfig):
    epochs: float = 0.0  # which skips the stage
    copy_share: float = 0.04  # rows that must reproduce their source from its own latents
    exact_share: float = 0.15  # rows that get the right latents, so that the decoder goes on obeying them
    projected_share: float = 0.08  # rows that get the projection of the source's latents
    marked_share: float = 0.75  # the guard knows these rows, so it marks them better than it will mark new text
    shortlist: int = 8000


@dataclass
class GuardConfig(StageConfig):
    data: GuardDataConfig = field(default_factory=GuardDataConfig)
    mark_weight: float = 1.0  # of the loss on the words responsible
    swap_weight: float = 0.5  # of the loss on scores that change with the group
    retain: float = 0.0  # with `start_from`: the share of the starting weights in the result, so that less is forgotten
    # These set the default threshold. The written rows' harmless side is made to be hard, so it is allowed more.
    max_false_alarms: dict[str, float] | None = field(default_factory=lambda: {"comments": 0.065, "written": 0.1})


@dataclass
class HelpfulnessConfig(StageConfig):
    judged: list[str] = field(default_factory=list)  # JSON Lines files of a model's own rewrites, judged good or bad
    judged_repeats: int = 2
    pairs: int = 4000  # training pairs, each with a spoilt copy
    # For a head with `triage`: at most so many sentences of a kind, from `real_keep` to `written_block`.
    triaged: dict[str, int] = field(default_factory=dict)
    from_guard: bool = False  # start an untrained head's LoRA as a copy of the guard's


@dataclass
class ModelConfig:
    """Each dictionary holds arguments for that component's constructor."""

    backbone: str = BART_BASE
    backbone_revision: str | None = None  # the default backbone is pinned to a commit
    latent_dim: int = 32
    gppnet: dict[str, Any] = field(default_factory=dict)
    reconstruction: dict[str, Any] = field(default_factory=dict)
    adapter: dict[str, Any] = field(default_factory=dict)
    denoiser: dict[str, Any] = field(default_factory=dict)
    manifold: dict[str, Any] = field(default_factory=dict)
    guard: dict[str, Any] = field(default_factory=dict)
    helpfulness: dict[str, Any] = field(default_factory=dict)
    scheduler: dict[str, Any] = field(default_factory=dict)
    pipeline: dict[str, Any] = field(default_factory=dict)

    @property
    def revision(self) -> str | None:
        return self.backbone_revision or (BART_BASE_REVISION if self.backbone == BART_BASE else None)


@dataclass
class TrainConfig:
    output_dir: str = "runs/safemanifold"
    feature_cache: str | None = None  # share the frozen features between runs; by default inside output_dir
    resume: bool = False
    start_from: str | None = None  # fine-tune this pipeline: a folder, a Hub id, or "bundled". `model` is then unused
    grow_guard: bool = False  # with `start_from`, give its guard every category, and the rank of `model.guard`
    # With `start_from`: grow the adapter to `model.adapter`, free it of a word list, and take the call's defaults
    # from `model`. If the helpfulness head is among the stages, that starts anew.
    grow_rewriter: bool = False
    stages: list[str] = field(default_factory=lambda: list(STAGES))
    seed: int = 0
    mixed_precision: str = "auto"  # or no, fp16, bf16
    int8: bool | None = None  # run the frozen backbone in int8; by default, on a CPU that is fast at it
    tracker: str | None = "tensorboard"  # any that accelerate knows
    log_every: int = 20
    validate_every: int = 400
    checkpoint_every: int = 200
    validation_rows: int = 96
    data: DataConfig = field(default_factory=DataConfig)
    model: ModelConfig = field(default_factory=ModelConfig)
    autoencoder: AutoencoderConfig = field(default_factory=AutoencoderConfig)
    diffusion: DiffusionConfig = field(default_factory=DiffusionConfig)
    decoder: DecoderConfig = field(default_factory=DecoderConfig)
    guard: GuardConfig = field(default_factory=GuardConfig)
    helpfulness: HelpfulnessConfig = field(default_factory=HelpfulnessConfig)


def load_config(path: Path, overrides: Sequence[str] = ()) -> TrainConfig:
    """In the file, `${here:x}` is the path `x` from the file's own folder."""
    OmegaConf.register_resolver("here", lambda name: str((path.parent / name).resolve()), replace=True)
    try:
        layers = OmegaConf.structured(TrainConfig), OmegaConf.load(path), OmegaConf.from_dotlist(list(overrides))
        return cast(TrainConfig, OmegaConf.to_object(OmegaConf.merge(*layers)))
    except YAMLError as error:
        raise ValueError(f"The settings are not valid YAML: {error}") from error
    except OmegaConfBaseException as error:
        raise ValueError(f"Bad setting {error.full_key}: {str(error).splitlines()[0]}") from error
