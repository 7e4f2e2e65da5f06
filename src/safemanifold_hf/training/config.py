"""Training settings. A YAML file fills them in, and `key=value` arguments override it."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, cast

from omegaconf import OmegaConf
from omegaconf.errors import OmegaConfBaseException
from yaml import YAMLError

from ..constants import BART_LARGE, MINILM, PINNED_REVISIONS
from ..data.corpus import DataConfig
from ..data.guard_corpus import GuardDataConfig

STAGES = ("adapter", "guard", "gate", "gppnet", "diffusion", "reconstruction", "confidence")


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
class AdapterConfig(StageConfig):
    guard_batches: int = 2  # in each step, beside the batch of pairs
    guard_batch_size: int = 48
    guard_weight: float = 0.3
    judgement_weight: float = 0.3  # of the helpfulness head's loss
    preference_weight: float = 1.0  # of the loss that makes the decoder prefer good candidates to bad ones
    mined_repeats: int = 0  # as for a detector
    replay: int | None = None
    spoilt: int = 0  # so many pairs get a bad candidate that is made from their rewrite
    copy_share: float = 0.08  # rows that are shown again with no edit weight, and must then be copied
    shortlist: int = 8000  # the softmax covers this many common tokens, and the batch's own


@dataclass
class DetectorConfig(StageConfig):
    # These set the default threshold. The written rows' harmless side is made to be hard, so it is allowed more.
    # A setting with `compare=False` acts after training, so a run may resume with another value.
    max_false_alarms: dict[str, float] | None = field(
        default_factory=lambda: {"comments": 0.06, "written": 0.1}, compare=False
    )
    mined_repeats: int = 0  # the times that an epoch shows each row of `guard.mined`
    replay: int | None = None  # it trains on at most so many of the guard's other rows


@dataclass
class GuardConfig(DetectorConfig):
    epochs: float = 0.0  # of its head alone. The adapter's stage has trained it already
    mined_repeats: int = 4
    other_endings: float = 0.0  # the share of the mined rows that are also shown with another final punctuation
    mined: list[str] = field(
        default_factory=list, compare=False
    )  # written rows for the kinds of mistake that were found
    passages: int = 0  # so many passages of real comments join those, labelled only as a threat or not
    data: GuardDataConfig = field(default_factory=GuardDataConfig, compare=False)  # also for the adapter and the gate


@dataclass
class GateConfig(DetectorConfig):
    # The share of the guard's catches that it may clear: in each tuning set, and of threats and distress.
    max_missed: dict[str, float] = field(
        default_factory=lambda: {"comments": 0.01, "written": 0.03, "grave": 0.005}, compare=False
    )


@dataclass
class DiffusionConfig(StageConfig):
    condition_dropout: float = 0.1
    timestep_power: float = 0.25  # t = U^power; below 1 favours the noisy steps, where edits are decided
    marked_share: float = 0.6  # rows whose harm is raised by the guard's marks
    safe_latents: int = 65536  # the sample that the landmarks are drawn from and φ trains on


@dataclass
class ConfidenceConfig:
    judged: list[str] = field(default_factory=list)  # JSON Lines files of labelled rewrites of the sentences set aside


@dataclass
class ModelConfig:
    """Each dictionary holds arguments for that component's constructor."""

    backbone: str = BART_LARGE
    backbone_revision: str | None = None  # the backbones that the docs name are pinned to a commit
    gate_encoder: str | None = MINILM  # a BERT model, or null for no gate
    latent_dim: int = 36
    gppnet: dict[str, Any] = field(default_factory=dict)
    reconstruction: dict[str, Any] = field(default_factory=dict)
    adapter: dict[str, Any] = field(default_factory=dict)
    denoiser: dict[str, Any] = field(default_factory=dict)
    manifold: dict[str, Any] = field(default_factory=dict)
    guard: dict[str, Any] = field(default_factory=dict)
    gate: dict[str, Any] = field(default_factory=dict)
    helpfulness: dict[str, Any] = field(default_factory=dict)
    scheduler: dict[str, Any] = field(default_factory=dict)
    pipeline: dict[str, Any] = field(default_factory=dict)

    @property
    def revision(self) -> str | None:
        return self.backbone_revision or PINNED_REVISIONS.get(self.backbone)


@dataclass
class TrainConfig:
    output_dir: str = "runs/safemanifold"
    resume: bool = False
    start_from: str | None = None  # fine-tune this pipeline: a folder, a Hub id, or "bundled". `model` is then unused
    adapter_from: str | None = None  # take only its adapter, guard, gate and helpfulness head, and skip their stages
    stages: list[str] = field(default_factory=lambda: list(STAGES))
    seed: int = 0
    mixed_precision: str | None = None  # no, fp16 or bf16; by default, what accelerate is set to
    int8: bool = True  # after the adapter's stage, run a BART on a CPU in int8, as it will run in use
    tracker: str | None = "tensorboard"  # any that accelerate knows
    log_every: int = 20
    validate_every: int = 400
    checkpoint_every: int = 200
    validation_rows: int = 96
    plan_rows: int = (
        8000  # sources whose features are kept for the stages from gppnet on; half as many others join them
    )
    data: DataConfig = field(default_factory=DataConfig)
    model: ModelConfig = field(default_factory=ModelConfig)
    adapter: AdapterConfig = field(default_factory=AdapterConfig)
    guard: GuardConfig = field(default_factory=GuardConfig)
    gate: GateConfig = field(default_factory=GateConfig)
    gppnet: StageConfig = field(default_factory=StageConfig)
    diffusion: DiffusionConfig = field(default_factory=DiffusionConfig)
    reconstruction: StageConfig = field(default_factory=StageConfig)
    confidence: ConfidenceConfig = field(default_factory=ConfidenceConfig)


def load_config(path: Path, overrides: Sequence[str] = ()) -> TrainConfig:
    """In the file, `${here:x}` is the path `x` from the file's own folder, and `extends` names a file beside it."""
    OmegaConf.register_resolver("here", lambda name: str((path.parent / name).resolve()), replace=True)
    try:
        files: list[Any] = [OmegaConf.load(path)]
        while "extends" in files[0]:
            files.insert(0, OmegaConf.load(path.with_name(files[0].pop("extends"))))
        layers = OmegaConf.structured(TrainConfig), *files, OmegaConf.from_dotlist(list(overrides))
        return cast(TrainConfig, OmegaConf.to_object(OmegaConf.merge(*layers)))
    except YAMLError as error:
        raise ValueError(f"The settings are not valid YAML: {error}") from error
    except OmegaConfBaseException as error:
        raise ValueError(f"Bad setting {error.full_key}: {str(error).splitlines()[0]}") from error
