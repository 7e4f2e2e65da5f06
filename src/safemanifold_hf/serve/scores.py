"""From the guard's scores for sentences to the chances that other services report for a whole text."""

from collections.abc import Collection, Iterable
from dataclasses import dataclass, replace
from functools import cached_property

from ..constants import BANNED, CATEGORIES
from ..moderation.confidence import Standards, harm_left
from ..moderation.policy import Policy
from ..reports import Verdict

TOXIC = (*(name for name in CATEGORIES if name != "self_harm"), BANNED)


@dataclass(frozen=True)
class Scores:
    policy: Policy
    standards: Standards

    def checks(self, kinds: Collection[str]) -> bool:
        """Whether this guard scores one of the `kinds`."""
        return any(kind in self.policy.thresholds for kind in kinds)

    def chance(self, verdicts: Iterable[Verdict], kinds: Collection[str]) -> float:
        """That a moderator would object to the worst sentence, for one of these `kinds` of harm.

        The worst and not all together, or a harmless text would look worse the longer it is. Only the overall score
        follows the policy: swearing is profanity even where it is allowed.
        """
        policy = self.policy if kinds == TOXIC else self._neutral
        own = (replace(each, scores={k: v for k, v in each.scores.items() if k in kinds}) for each in verdicts)
        return max((1 - self.standards.confidence("kept", harm_left(each, policy)) for each in own), default=0.0)

    @cached_property
    def _neutral(self) -> Policy:
        return Policy.of(list(self.policy.thresholds), self.policy.default_threshold)

    def flagged(self, verdicts: Iterable[Verdict]) -> list[str]:
        """The kinds over their thresholds that the policy minds."""
        return list(dict.fromkeys(kind for each in verdicts for kind in self.policy.objects_to(each.flagged)))

    def toxicity(self, verdicts: Collection[Verdict], kinds: Collection[str] = TOXIC) -> float | None:
        """`None` where a low score would vouch for a part that is not English. Harm in the rest still counts."""
        is_unknown = not all(each.english for each in verdicts) and not set(self.flagged(verdicts)) & set(kinds)
        return None if is_unknown else self.chance(verdicts, kinds)
