"""A stage's latest checkpoint. It is written under another name first, so a kill never leaves half of one."""

import json
import shutil
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from accelerate import Accelerator
from diffusers.training_utils import EMAModel
from safetensors.torch import load_file, save_file

from ..folders import FORMAT_VERSION


def refuse_old_runs(folder: Path) -> None:
    for path in folder.glob("*/step-*/progress.json"):
        if json.loads(path.read_text()).get("format_version", 1) < FORMAT_VERSION:
            raise ValueError(
                f"Cannot resume from {path.parent}: it was made by an earlier release, whose recipe is gone. "
                "Its weights are in its model.safetensors. Finish the run with that release, or choose a new folder."
            )


@dataclass(frozen=True)
class Checkpoints:
    """`settings` is everything that the stage's result depends on. A checkpoint made under others is refused."""

    folder: Path
    settings: dict[str, Any]

    def _saved(self) -> list[Path]:
        return sorted(self.folder.glob("step-*"), key=lambda path: int(path.name.removeprefix("step-")))

    def save(self, step: int, accelerator: Accelerator, ema: EMAModel | None) -> None:
        partial = self.folder / "partial"
        accelerator.save_state(str(partial))
        accelerator.wait_for_everyone()
        if accelerator.is_main_process:
            if ema is not None:
                save_file({str(i): weight for i, weight in enumerate(ema.shadow_params)}, partial / "ema.safetensors")
            (partial / "progress.json").write_text(
                json.dumps({"format_version": FORMAT_VERSION, "step": step, "settings": self.settings}, indent=1)
            )
            older = self._saved()
            partial.rename(self.folder / f"step-{step}")
            for path in older:
                shutil.rmtree(path)
        accelerator.wait_for_everyone()

    def restore(self, accelerator: Accelerator, ema: EMAModel | None) -> int:
        """Load the latest checkpoint, if there is one, and return the number of steps done."""
        if not (saved := self._saved()):
            return 0
        progress = json.loads((saved[-1] / "progress.json").read_text())
        settings = json.loads(json.dumps(self.settings))
        if changed := [name for name in settings if settings[name] != progress["settings"].get(name)]:
            raise ValueError(
                f"Cannot resume from {saved[-1]}: these differ from that run: {', '.join(changed)}. "
                f"Restore them, or delete {self.folder} to train this stage again."
            )
        try:
            accelerator.load_state(str(saved[-1]))
        except RuntimeError as error:
            raise ValueError(
                f"Cannot resume from {saved[-1]}: its weights have other shapes. Name the pipeline that the run "
                "started from in start_from."
            ) from error
        if ema is not None:
            weights = load_file(saved[-1] / "ema.safetensors")
            for i, shadow in enumerate(ema.shadow_params):
                shadow.copy_(weights[str(i)])
            ema.optimization_step = progress["step"]
        return progress["step"]
