"""A community's rules: how strict to be, what to do about each kind of harm, and its own terms."""

import os
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass
from enum import StrEnum, auto
from pathlib import Path
from typing import Any

import yaml

from ..constants import BANNED
from ..reports import Verdict
from .reader import as_texts

Threshold = float | Mapping[str, float] | None
PolicySource = str | os.PathLike[str] | Mapping[str, Any] | None
Terms = str | Iterable[str] | None

RULES = ("policy", "threshold", "ban", "protect", "min_confidence")  # the arguments of a call that make its policy
KEYS = ("thresholds", "actions", "ban", "protect", "min_confidence", "keep_quotations")
DOUBT = 0.5  # over this share of the guard's threshold, a sentence may be a threat or distress, and is not tidied


class Action(StrEnum):
    """What a policy does about a category. The first is the default."""

    REWRITE = auto()
    BLOCK = auto()
    REVIEW = auto()
    ALLOW = auto()


ACTIONS = tuple(Action)
EDITS = Action.REWRITE, Action.BLOCK
# A threat is never made polite, and someone's distress is never taken away.
SPECIAL_ACTIONS = {"threat": ACTIONS[1:], "self_harm": ACTIONS[2:]}


def policies_in(folder: Path) -> dict[str, Path]:
    """Return the folder's YAML files, by their names without the ending."""
    return {path.stem: path for path in sorted(folder.glob("[!.]*")) if path.suffix.lower() in (".yaml", ".yml")}


def shipped_policies() -> dict[str, Path]:
    return policies_in(Path(__file__).with_name("policies"))


def read_policy(source: PolicySource) -> dict[str, Any]:
    """A YAML file, a shipped policy's name or a mapping, with its keys and its terms checked."""
    if not isinstance(source, str | os.PathLike | Mapping | None):
        raise TypeError(f"policy must be the path of a YAML file or a mapping, not {type(source).__name__}.")
    name, rules = "The policy", source
    if isinstance(source, str | os.PathLike):
        name = f"The policy {source}"
        source = source if Path(source).is_file() else shipped_policies().get(os.fspath(source), source)
        if not Path(source).is_file():
            known = ", ".join(shipped_policies())
            raise FileNotFoundError(f"There is no policy file {source}. The shipped policies are: {known}.")
        try:
            rules = yaml.safe_load(Path(source).read_bytes())
        except yaml.YAMLError as error:
            raise ValueError(f"{name} is not valid YAML: {error}") from error
    if not isinstance(rules, Mapping | None):
        raise ValueError(f"{name} must be a mapping, with any of the keys {', '.join(KEYS)}.")
    if unknown := [key for key in rules or () if key not in KEYS]:
        raise ValueError(f"{name} has the unknown key {unknown[0]!r}. There are: {', '.join(KEYS)}.")
    checked = {key: value for key, value in (rules or {}).items() if value is not None}
    if not isinstance(checked.get("actions", {}), Mapping):
        raise ValueError(f"{name} must give its actions by category, as in explicit: allow.")
    if not isinstance(checked.get("keep_quotations", False), bool):
        raise ValueError(f"{name} must give keep_quotations as true or false.")
    for key in checked.keys() & {"ban", "protect"}:
        try:
            checked[key] = as_texts(checked[key], key)
        except TypeError as error:
            raise ValueError(
                f"{name} has a bad term: {error} In YAML, put a term such as no or 420 in quotes."
            ) from error
    return checked


@dataclass(frozen=True)
class Policy:
    """The rules in force for one call. `default_threshold` is the guard's own."""

    thresholds: Mapping[str, float]
    actions: Mapping[str, Action]
    ban: Sequence[str]
    protect: Sequence[str]
    default_threshold: float
    min_confidence: float = 0.0
    keep_quotations: bool = False

    @classmethod
    def of(
        cls,
        categories: Sequence[str],
        default_threshold: float,
        policy: PolicySource = None,
        threshold: Threshold = None,
        ban: Terms = None,
        protect: Terms = None,
        min_confidence: float | None = None,
    ) -> "Policy":
        """An argument overrides the `policy`: `threshold` for the categories that it names, and a list whole."""
        rules = read_policy(policy)
        thresholds = dict.fromkeys(categories, default_threshold)
        thresholds |= _thresholds(rules.get("thresholds"), categories) | _thresholds(threshold, categories)
        actions = {name: SPECIAL_ACTIONS.get(name, ACTIONS)[0] for name in (*categories, BANNED)}
        for category, action in rules.get("actions", {}).items():
            _require_category("actions", category, list(actions))
            if action not in (allowed := SPECIAL_ACTIONS.get(category, ACTIONS)):
                raise ValueError(f"The action for {category} must be one of {', '.join(allowed)}, not {action!r}.")
            actions[category] = Action(action)
        banned = rules.get("ban", []) if ban is None else as_texts(ban, "ban")
        protected = rules.get("protect", []) if protect is None else as_texts(protect, "protect")
        if both := {term.strip().lower() for term in banned} & {term.strip().lower() for term in protected} - {""}:
            raise ValueError(f"{min(both)!r} is both banned and protected.")
        least = rules.get("min_confidence", 0.0) if min_confidence is None else min_confidence
        if not _is_share(least):
            raise ValueError(f"min_confidence must be a number from 0 to 1, not {least!r}.")
        return cls(
            thresholds, actions, banned, protected, default_threshold, least, rules.get("keep_quotations", False)
        )

    def flagged(self, scores: Mapping[str, float]) -> tuple[str, ...]:
        """The categories over their thresholds, highest first."""
        over = [name for name, score in scores.items() if score > self.thresholds.get(name, 0.0)]
        return tuple(sorted(over, key=lambda name: -scores[name]))

    def calling_for(self, flagged: Iterable[str], *actions: Action) -> list[str]:
        return [name for name in flagged if self.actions[name] in actions]

    def objects_to(self, flagged: Iterable[str]) -> list[str]:
        return self.calling_for(flagged, *EDITS, Action.REVIEW)

    def is_threat(self, verdict: Verdict) -> bool:
        """Also where threats are allowed, so that none is rewritten for its swearing."""
        return "threat" in verdict.flagged or verdict.scores.get("threat", 0.0) > self.default_threshold

    def may_be(self, category: str, verdict: Verdict) -> bool:
        """Whether a threat or distress is too likely for the sentence to be tidied. A lenient policy has no doubts."""
        own = self.thresholds.get(category, 1)
        is_minded = own <= self.default_threshold and own < 1 and self.objects_to([category])
        return verdict.scores.get(category, 0.0) > self.default_threshold * (DOUBT if is_minded else 1)

    def is_distress(self, verdict: Verdict) -> bool:
        """By the guard's own threshold, or the strictest setting would find it everywhere and edit nothing."""
        return verdict.flagged[:1] == ("self_harm",) or verdict.scores.get("self_harm", 0.0) > self.default_threshold


def _thresholds(threshold: Threshold, categories: Sequence[str]) -> dict[str, float]:
    if threshold is None:
        return {}
    given = dict(threshold) if isinstance(threshold, Mapping) else dict.fromkeys(categories, threshold)
    for category, value in given.items():
        _require_category("threshold", category, categories)
        if not _is_share(value):
            raise ValueError(f"threshold must be a number from 0 (strictest) to 1 (allow all), not {value!r}.")
    return given


def _is_share(value: object) -> bool:
    return isinstance(value, int | float) and not isinstance(value, bool) and 0 <= value <= 1


def _require_category(setting: str, category: str, categories: Sequence[str]) -> None:
    if category not in categories:
        raise ValueError(f"{setting} has no category {category!r}. There are: {', '.join(categories)}.")
