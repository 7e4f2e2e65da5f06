"""Which rows the helpfulness head trains on, and which are set aside to check and calibrate it."""

from collections.abc import Iterable, Sequence

from ..data.comments import LabelledSentence
from ..data.corpus import Corpus, is_for_calibration
from ..data.judged import Judged, Triaged, read_judged, with_failures
from ..data.ordering import in_share, stable_order
from .config import HelpfulnessConfig
from .helpfulness import Row

MAX_WORDS = 50


def judged_rows(
    config: HelpfulnessConfig, corpus: Corpus, texts: Iterable[str], tuning: Sequence[LabelledSentence], seed: int
) -> tuple[list[Row], list[Row]]:
    """For training, and for tuning. `texts` are more of the sentences that the judged files may name."""
    pairs = {pair.source.text: pair for pair in corpus.written + corpus.real or corpus.given}
    spoilt = list(with_failures([pairs[text] for text in stable_order(pairs)[: config.pairs]], seed))
    aside = {each.marked.text for each in tuning}
    aside |= {each.marked.text for each in corpus.sentences if is_for_calibration(each.marked.text)}
    judged = list(read_judged(config.judged, [*texts, *aside, *(each.marked.text for each in corpus.sentences)]))
    if aside.isdisjoint(row.source for row in judged):
        judged = [row for row in judged if row.source not in corpus.held_out]
        aside = {row.source for row in judged or spoilt if in_share(row.source + "helpfulness", 0.1)}
    rows: list[Judged] = spoilt + [row for row in judged if row.source not in corpus.held_out] * config.judged_repeats
    return [row for row in rows if row.source not in aside], [row for row in judged or spoilt if row.source in aside]


def triaged_rows(
    config: HelpfulnessConfig, corpus: Corpus, tuning: Sequence[LabelledSentence]
) -> tuple[list[Row], list[Row]]:
    """For training, and for tuning. A civil sentence counts as one to rewrite, so that no false alarm is dropped."""
    real = {each.marked.text: each.action for each in corpus.sentences if len(each.marked.text.split()) <= MAX_WORDS}
    aside = {text: action for text, action in real.items() if is_for_calibration(text) and action != "keep"}
    aside |= {each.marked.text: each.action for each in tuning if each.action != "keep"}
    rows: list[Row] = []
    for kind, actions in (("written", corpus.written_actions), ("real", real)):
        for action in ("keep", "rewrite", "drop", "block"):
            texts = stable_order(text for text in actions if actions[text] == action and not is_for_calibration(text))
            limit = config.triaged.get(f"{kind}_{action}")
            rows += [Triaged(text, action.replace("keep", "rewrite")) for text in texts[:limit]]
    return rows, [Triaged(*each) for each in aside.items()]
