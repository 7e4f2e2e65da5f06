"""Markdown's block structure, as offsets: blocks of code, and paragraphs that may be quoted."""

import re
from collections.abc import Iterator, Sequence
from typing import NamedTuple

from markdown_it import MarkdownIt

from .edits import Span

EDGE = "\u2029"  # stands in the prose for the edge of a block, a table's cell or a JSON string
BREAK = re.compile(r"\r\n|[\n\r\v\f\x85\u2028\u2029]")

_WITH_CODE = MarkdownIt("commonmark").disable(["inline", "reference"])
_WITHOUT_CODE = MarkdownIt("commonmark").disable(["inline", "reference", "code", "fence", "html_block"])
_MAY_HAVE_CODE = re.compile(r"```|~~~| {4}|\t")
_FACE, _BULLET = re.compile(r">(?=[:.<_])"), re.compile(r"•(?= )")  # such as >:( and >_<
_CHECK_BOX = re.compile(r"(?:\[[ xX]\]\s+)?")


class Paragraph(NamedTuple):
    """Its `lines` are without the marks of lists, headings and quotations. It is `nested` in a list or a quotation."""

    lines: list[Span]
    quoted: bool = False
    nested: bool = False


def line_spans(text: str, start: int = 0, end: int | None = None) -> list[Span]:
    end = len(text) if end is None else end
    bounds = [start, *(place for found in BREAK.finditer(text, start, end) for place in found.span()), end]
    return list(zip(bounds[::2], bounds[1::2], strict=True))


def code_blocks(text: str) -> Iterator[Span]:
    """Yield fenced and indented code. In a page of HTML, indentation is only layout."""
    for part in re.finditer(f"[^{EDGE}]+", text):
        if _MAY_HAVE_CODE.search(part[0]):
            lines = line_spans(text, *part.span())
            tokens = _WITH_CODE.parse(_joined(text, lines))
            kinds = ("fence",) if any(each.type == "html_block" for each in tokens) else ("fence", "code_block")
            for first, last in (each.map for each in tokens if each.type in kinds and each.map):
                start, end = lines[first][0], lines[last - 1][1]
                yield end - len(text[start:end].lstrip()), start + len(text[start:end].rstrip())


def paragraphs(prose: str) -> Iterator[Paragraph]:
    """Yield the paragraphs, headings and list items of a text whose code has been taken out."""
    lines: list[Span] = []
    for start, end in line_spans(prose):
        lines += [(start, end), (end, end)] if prose[end : end + 1] == EDGE else [(start, end)]
    if len(lines) == 1 and prose[:1].isalpha():
        yield Paragraph(lines)
        return
    plain, depth, done = _BULLET.sub("-", _FACE.sub("x", prose)), 0, 0
    for token in _WITHOUT_CODE.parse(_joined(plain, lines)):
        depth += token.nesting * (token.tag == "blockquote")
        if token.type == "inline" and token.map and token.content:
            yield from _left_over(prose, lines[done : token.map[0]])
            own = [
                _found(plain, *each) for each in zip(token.content.split("\n"), lines[slice(*token.map)], strict=False)
            ]
            yield Paragraph(own, depth > 0, token.level > 1)
            done = token.map[1]
    yield from _left_over(prose, lines[done:])


def _joined(text: str, lines: Sequence[Span]) -> str:
    return "\n".join(text[start:end] for start, end in lines)


def _found(text: str, content: str, line: Span) -> Span:
    start = max(text.rfind(content.strip(), *line), line[0])
    return start + len(_CHECK_BOX.findall(text[start : line[1]])[0]), line[1]


def _left_over(prose: str, lines: Sequence[Span]) -> Iterator[Paragraph]:
    """The parser gives up on very deep nesting. The words there are still read."""
    return (Paragraph([line], nested=True) for line in lines if re.search(r"[^\W\d_]", prose[slice(*line)]))
