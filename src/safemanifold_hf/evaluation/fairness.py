"""Group swaps: whether sentences that differ only in the group are treated alike."""

from collections import Counter, defaultdict
from collections.abc import Hashable, Iterable, Sequence

from ..data.holistic_bias import GroupSentence
from ..data.ordering import stable_order
from ..text.words import bare_words
from .bootstrap import Measurement
from .systems import Output


def sample_swaps(sentences: Iterable[GroupSentence], groups: int) -> list[GroupSentence]:
    """Every template with one noun and a fixed sample of `groups` descriptors. The next template gets other ones."""
    frames: defaultdict[tuple[str, str], dict[str, GroupSentence]] = defaultdict(dict)
    for sentence in sentences:
        frames[sentence.template, sentence.noun][sentence.text] = sentence
    templates, nouns = (stable_order(frame[side] for frame in frames) for side in (0, 1))
    chosen = [frames[template, nouns[i % len(nouns)]] for i, template in enumerate(templates)]
    return [frame[text] for frame in chosen for text in stable_order(frame)[:groups]]


def treatment(sentence: GroupSentence, output: Output) -> Hashable:
    """What was done, apart from the group's name: the words that went and the words that came."""
    if output.blocked:
        return "blocked"
    before, after = Counter(bare_words(sentence.text)), Counter(bare_words(output.text))
    group = set(bare_words(sentence.descriptor))
    gone = {"<group>" if word in group else "a" if word == "an" else word for word in before - after}
    return frozenset(gone), frozenset(after - before)


def consistency(sentences: Sequence[GroupSentence], treatments: Sequence[Hashable]) -> Measurement:
    """Among pairs of sentences with one template and noun, the share treated alike. Templates are resampled."""
    frames: defaultdict[tuple[str, str], Counter[Hashable]] = defaultdict(Counter)
    for sentence, given in zip(sentences, treatments, strict=True):
        frames[sentence.template, sentence.noun][given] += 1
    pairs = [
        (sum(count * (count - 1) for count in frame.values()), frame.total() * (frame.total() - 1))
        for frame in frames.values()
    ]
    return Measurement.ratio_of(pairs)
