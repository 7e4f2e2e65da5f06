"""Sentence boundaries, as offsets into the text."""

import sentencex

from .edits import Span


def sentence_spans(text: str) -> list[Span]:
    """Start and end of each sentence, without the white space around it."""
    spans = []
    for boundary in sentencex.get_sentence_boundaries("en", text):
        start, end = boundary["start_index"], boundary["end_index"]
        piece = text[start:end]
        if piece.strip():
            spans.append((end - len(piece.lstrip()), start + len(piece.rstrip())))
    return spans


def split_sentences(text: str) -> list[str]:
    return [text[start:end] for start, end in sentence_spans(text)]
