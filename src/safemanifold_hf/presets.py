"""Named settings for a call."""

from typing import Any, NamedTuple


class Preset(NamedTuple):
    """The defaults of a call's `sampling` arguments, the scheduler's settings, and whether the guard runs."""

    sampling: dict[str, Any]
    scheduler: dict[str, str]
    guard: bool


# The paper's appendix gives no strength for its smooth projection. This one was chosen on tuning data.
PAPER = Preset(
    {"num_inference_steps": 1000, "guidance_scale": 2.0, "projection_strength": 0.5, "projection_interval": 5},
    {"sampler": "ancestral", "projection_target": "noisy"},
    guard=False,
)


def preset_named(name: str | None) -> Preset:
    if name not in (None, "paper"):
        raise ValueError(f"preset must be 'paper' or None, not {name!r}.")
    return PAPER if name else Preset({}, {}, guard=True)
