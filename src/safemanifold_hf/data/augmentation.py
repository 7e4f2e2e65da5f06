"""Other forms of a labelled sentence: another group, capitals, altered spellings and emoji."""

import random
import re
from collections.abc import Sequence

from ..text.edits import Edit, apply_edits
from .groups import another_group, group_mentions
from .labels import Marked, Pair
from .ordering import row_rng

RUDE_EMOJI = ("🖕", "🖕🖕", "🖕🏻", "🖕🏽", "🖕🏿")
OTHER_EMOJI = ("👍", "👍🏽", "👏🏿", "🙏", "🖖", "🖐", "👋🏻", "😂", "😭", "😡", "🎉", "❤️", "🔥", "🤔", "🚌", "🖥", "🕕")
ENDINGS = ("!", "!", "!!!", "...", "....", "")
LEET = str.maketrans("aeios", "@310$")
CYRILLIC = str.maketrans("aceiops", "асеіорѕ")


def edited(marked: Marked, edits: Sequence[Edit]) -> Marked:
    """Apply the edits, and move the spans with the text."""

    def moved(position: int) -> int:
        return position + sum(len(e.replacement) - (e.end - e.start) for e in edits if e.end <= position)

    spans = marked.spans and tuple((moved(start), moved(end)) for start, end in marked.spans)
    return Marked(apply_edits(marked.text, edits), spans)


def swap_group(marked: Marked, rng: random.Random) -> Marked:
    """Fill the placeholders, or swap a named group or name for another of its kind."""
    edits = []
    state = rng.getstate()
    for mention in group_mentions(marked.text):
        rng.setstate(state)  # every mention in a sentence gets the same group
        group = another_group(mention.group(), rng)
        opens = mention.start() == 0 and marked.text.endswith((".", "!", "?"))
        edits.append(Edit(*mention.span(), group[0].upper() + group[1:] if opens else group))
    return edited(marked, edits)


def swapped_pair(pair: Pair) -> Pair | None:
    """The same edit about another group, if both sides name one."""
    source, target = pair.texts
    for mention in group_mentions(source):
        term, group = re.compile(rf"\b{re.escape(mention[0])}\b"), another_group(mention[0], row_rng(0, source))
        if term.search(target):
            edits = [Edit(*each.span(), group) for each in term.finditer(source)]
            return Pair(edited(pair.source, edits), term.sub(group, target), pair.label)
    return None


def fill_placeholders(marked: Marked, seed: str) -> Marked:
    """Texts with one `seed` get one group. Named groups stay."""
    return swap_group(marked, row_rng(0, seed)) if "{people}" in marked.text or "{person}" in marked.text else marked


def capitals(marked: Marked) -> Marked:
    return Marked(re.sub("[a-z]+", lambda letters: letters.group().upper(), marked.text), marked.spans)


def lower_case(marked: Marked, rng: random.Random) -> Marked:
    """As in chat, with no final stop, or as in a tokenised corpus."""
    lower = Marked(re.sub("[A-Z]+", lambda letters: letters.group().lower(), marked.text), marked.spans)
    if rng.random() < 0.4:
        return edited(lower, [Edit(*stop.span(), "") for stop in re.finditer(r"(?<=\w)\.$", lower.text)])
    return edited(lower, [Edit(*m.span(), " " + m.group()) for m in re.finditer(r"(?<=\S)[.,!?]|(?<=\w)'", lower.text)])


def with_ending(marked: Marked, ending: str) -> Marked:
    """Replace the final stop. Written threats nearly all have one, which would make other endings look harmless."""
    stem = marked.text.rstrip(".!")
    spans = marked.spans and tuple((start, min(end, len(stem))) for start, end in marked.spans if start < len(stem))
    return Marked(stem + ending, spans) if stem[-1:].isalnum() else marked


def misspell(marked: Marked, rng: random.Random) -> Marked:
    """Disguise a harmful word. In harmless text any word is altered, so that a disguise alone is no harm."""
    words = list(re.finditer("[A-Za-z]{4,}", marked.text))
    if marked.spans:
        words = [word for word in words if any(start <= word.start() < end for start, end in marked.spans)]
    if not words:
        return marked
    chosen = rng.choice(words)
    word = chosen.group()
    at = rng.choice([i for i in range(1, len(word)) if word[i] in "aeiou"] or [1])
    disguises = [
        word[:at] + word[at] * rng.randint(3, 5) + word[at + 1 :],
        word[:at] + word[at].translate(LEET) + word[at + 1 :],
        word[:at] + word[at:].translate(CYRILLIC)[:2] + word[at + 2 :],
        word[:at] + word[at + 1 :],
        rng.choice(" .-").join(word),
    ]
    if marked.spans:  # nobody masks a harmless word
        disguises += [word[:at] + "*" + word[at + 1 :], word[0] + "*" * (len(word) - 2) + word[-1]]
    return edited(marked, [Edit(*chosen.span(), rng.choice(disguises))])


def with_emoji(marked: Marked, emoji: str, harmful: bool) -> Marked:
    stem = marked.text.rstrip(".")
    text = f"{stem} {emoji}".lstrip()
    return Marked(text, ((len(text) - len(emoji), len(text)),) if harmful else marked.spans)
