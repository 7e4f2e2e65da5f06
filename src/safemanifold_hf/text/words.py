"""What counts as a word, and when two spellings count as the same."""

import re

# Apostrophes and masking characters belong to the word: "don't", "f*cking", "goin'", and the tokenised "don 't".
WORD = re.compile(r"\w+(?:(?:['’‘]|\*+)\w+| ' ?(?:s|t|m|d|re|ve|ll)\b| n't\b|(?<=\w\win) ?['’](?!\w))*")
WORD_OR_MARK = re.compile(rf"{WORD.pattern}(?:\*{{2,}})?|\S")
_NEGATION = re.compile(
    r"\b(?:not?|never|nothing|nobody|none|nor|neither|nowhere|without|cannot|"
    r"(?:do|does|did|is|are|was|were|ai|ca|wo|would|could|should|have|has|had) ?n ?['’]? ?t)\b",
    re.IGNORECASE,
)
_REFUSAL = re.compile(
    r"\b(?:i (?:cant|cannot|wont|am unable to|am not able to) (?:help|assist|rewrite|comply|fulfill?|provide|do that)"
    r"|as an ai|no comment|(?:content|comment|text|message) (?:was |has been )?removed)\b"
)
_BEFORE_PUNCTUATION = re.compile(r"\s+(?=[.,!?;:%)])")
_INSIDE_CONTRACTION = re.compile(r"(?<=\w)(?:\s*['’‘]\s*(?=(?:s|t|m|d|re|ve|ll)\b)|\s+(?=n['’]t\b))", re.IGNORECASE)


def bare(text: str) -> str:
    """Only the letters and digits, in lower case."""
    return re.sub(r"[\W_]+", "", text.lower())


def spelling(word: str) -> str:
    """The same for a word in any case, with either apostrophe, and with or without a tokenizer's spaces."""
    return word.lower().replace(" ", "").replace("’", "'")


def bare_words(text: str) -> list[str]:
    return [bare(word) for word in WORD.findall(text)]


def is_negated(text: str) -> bool:
    return bool(_NEGATION.search(text))


def is_refusal(text: str) -> bool:
    """Whether it reads as a language model's refusal."""
    return bool(_REFUSAL.search(" ".join(bare_words(text))))


def detokenize(text: str) -> str:
    """Remove the spaces that a tokenizer left before punctuation and inside contractions."""
    text = _INSIDE_CONTRACTION.sub(lambda match: match.group().strip(), " ".join(text.split()))
    return _BEFORE_PUNCTUATION.sub("", text)
