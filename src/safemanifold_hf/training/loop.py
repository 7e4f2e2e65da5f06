"""The optimisation loop that every stage runs."""

import logging
import math
import random
from abc import ABC, abstractmethod
from collections.abc import Iterator, Sequence
from contextlib import contextmanager, nullcontext
from itertools import count, islice

import torch
from accelerate import Accelerator
from diffusers.training_utils import EMAModel
from torch import Tensor, nn
from torch.nn.attention import SDPBackend, sdpa_kernel
from tqdm.auto import tqdm
from transformers import get_scheduler

from .checkpoints import Checkpoints
from .config import StageConfig, TrainConfig

logger = logging.getLogger(__name__)


Validation = dict[str, float]


class Stage(nn.Module, ABC):
    """Its submodules are what it trains. `lengths` has the token count of each training row."""

    name: str
    lengths: list[int]
    progress: tuple[int, int, int]  # the step, counted from 1, this rank, and the number of ranks

    def start(self, steps: int, seed: int) -> None:
        """Prepare for a run of so many steps."""

    @abstractmethod
    def forward(self, rows: list[int]) -> dict[str, Tensor]:
        """The weighted terms of the loss on these rows."""

    def validate(self) -> Validation:
        return {}


def train_stage(
    stage: Stage, settings: StageConfig, config: TrainConfig, accelerator: Accelerator, checkpoints: Checkpoints
) -> None:
    """Train from the latest checkpoint to the last step, and leave the final (averaged) weights in `stage`."""
    rank, ranks = accelerator.process_index, accelerator.num_processes
    if settings.batch_size < ranks:
        raise ValueError(f"{stage.name}.batch_size is {settings.batch_size}, too few rows for {ranks} ranks.")
    steps = settings.steps or math.ceil(settings.epochs * len(stage.lengths) / settings.batch_size)
    weights = list(stage.to(accelerator.device).parameters())
    optimizer = torch.optim.AdamW(weights, settings.learning_rate, weight_decay=settings.weight_decay, fused=True)
    schedule = get_scheduler(settings.schedule, optimizer, settings.warmup_steps, steps)
    model, optimizer, schedule = accelerator.prepare(stage, optimizer, schedule)
    ema = EMAModel(weights, settings.ema_decay, foreach=True) if settings.ema_decay else None
    done = checkpoints.restore(accelerator, ema)
    stage.start(steps, config.seed)

    batches = islice(batch_stream(stage.lengths, settings.batch_size, config.seed), done, steps)
    progress = tqdm(batches, stage.name, total=steps, initial=done, disable=not accelerator.is_main_process)
    recent: list[dict[str, float]] = []
    means: dict[str, float] = {}
    model.train()
    for step, rows in enumerate(progress, done + 1):
        # Each step has its own seed, so neither a resume nor a validation changes what later steps draw.
        torch.manual_seed(random.Random(f"{config.seed} {stage.name} {step} {rank}").getrandbits(63))
        stage.progress = step, rank, ranks
        # On a CPU, the fused attention kernel's backward pass is several times slower in bf16 than the plain one.
        with sdpa_kernel(SDPBackend.MATH) if accelerator.device.type == "cpu" else nullcontext():
            losses = model(rows[rank::ranks])
        accelerator.backward(sum(losses.values()))
        accelerator.clip_grad_norm_(weights, settings.max_grad_norm)
        optimizer.step()
        schedule.step()
        optimizer.zero_grad()
        if ema is not None:
            ema.step(weights)

        recent.append({name: accelerator.reduce(loss.detach(), "mean").item() for name, loss in losses.items()})
        if step % config.log_every == 0 or step == steps:
            means = {name: sum(entry[name] for entry in recent) / len(recent) for name in losses}
            if not all(map(math.isfinite, means.values())):
                raise FloatingPointError(f"The {stage.name} loss is {means} at step {step}. Lower the learning rate.")
            accelerator.log({f"{stage.name}/{name}": mean for name, mean in means.items()}, step)
            progress.set_postfix(means)
            recent.clear()
        if step % config.checkpoint_every == 0 or step == steps:
            checkpoints.save(step, accelerator, ema)
        if (step % config.validate_every == 0 or step == steps) and accelerator.is_main_process:
            with _for_inference(stage, ema), accelerator.autocast():
                scores = stage.validate()
            logger.info(
                "%s step %d: %s", stage.name, step, ", ".join(f"{k} {v:.3f}" for k, v in (scores or means).items())
            )
            accelerator.log({f"{stage.name}/validation/{name}": score for name, score in scores.items()}, step)

    if ema is not None:
        ema.copy_to(weights)
    stage.eval()
    accelerator.free_memory()


def batch_stream(lengths: Sequence[int], batch_size: int, seed: int) -> Iterator[list[int]]:
    """Epoch after epoch of full batches of similar lengths. A short last batch is filled with repeats."""
    for epoch in count():
        rng = random.Random(f"{seed} {epoch}")
        batches = math.ceil(len(lengths) / batch_size)
        rows = [*range(len(lengths)), *rng.choices(range(len(lengths)), k=batches * batch_size - len(lengths))]
        rows.sort(key=lambda row: lengths[row] + 2 * rng.random())
        for batch in rng.sample(range(batches), batches):
            yield rows[batch * batch_size : (batch + 1) * batch_size]


@contextmanager
def _for_inference(stage: Stage, ema: EMAModel | None) -> Iterator[None]:
    if ema is not None:
        ema.store(stage.parameters())
        ema.copy_to(stage.parameters())
    stage.eval()
    with torch.no_grad():
        yield
    stage.train()
    if ema is not None:
        ema.restore(stage.parameters())
