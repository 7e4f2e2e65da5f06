"""Checking a text that arrives in pieces."""

import asyncio
import re
from collections.abc import AsyncIterable, Iterable, Sequence
from dataclasses import replace
from typing import Self

from ..errors import MAX_TEXT_CHARACTERS, TextTooLongError
from ..outputs import SafeManifoldOutput
from ..reports import Cause, SentenceReport, edited
from ..text.edits import Edit
from ..text.settling import fresh_start, has_ended, settled
from .moderator import Known, Moderator
from .passages import SENTENCES
from .reader import Placed
from .reporting import with_doubts

_MAY_HAVE_ENDED = re.compile(r"[.!?…。！？\r\n>\]]")
_MAY_NEED_ESCAPING = re.compile(r'[<>&"]')


class CheckedStream:
    """An iterator of checked text, or an async one if `chunks` is.

    `reports` has those of all the text that was given so far, and `piece_reports` those of the last piece. Once the
    stream has ended, `output` has the whole result.
    """

    def __init__(self, chunks: Iterable[str] | AsyncIterable[str], moderator: Moderator, context: list[str]) -> None:
        if not isinstance(chunks, Iterable | AsyncIterable):
            raise TypeError(f"chunks must be an iterator of strings, or an async one, not {type(chunks).__name__}.")
        self._plain = iter(chunks) if isinstance(chunks, Iterable) else None
        self._async = aiter(chunks) if isinstance(chunks, AsyncIterable) else None
        self._moderator, self._context, self._known = moderator, context, Known()
        self._text = ""
        self._start = self._done = self._tried = 0  # it is read from the first, and was given up to the second
        self._in_distress = False  # what was found before `_start` still shields the rest
        self.reports: list[SentenceReport] = []
        self.piece_reports: list[SentenceReport] = []
        self.output: SafeManifoldOutput | None = None

    def __iter__(self) -> Self:
        return self

    def __aiter__(self) -> Self:
        return self

    def __next__(self) -> str:
        if self._plain is None:
            raise TypeError("The chunks are async, so read the stream with `async for`.")
        if self.output is not None:  # a TextIteratorStreamer that has ended would wait for ever
            raise StopIteration
        for chunk in self._plain:
            if self._add(chunk) and (piece := self._settled_piece()):
                return piece
        if piece := self._rest():
            return piece
        raise StopIteration

    async def __anext__(self) -> str:
        if self._async is None:
            raise TypeError("The chunks are not async, so read the stream with `for`.")
        if self.output is not None:
            raise StopAsyncIteration
        async for chunk in self._async:
            if self._add(chunk) and (piece := await asyncio.to_thread(self._settled_piece)):
                return piece
        if piece := await asyncio.to_thread(self._rest):
            return piece
        raise StopAsyncIteration

    def _add(self, chunk: object) -> bool:
        """Whether it is worth reading the tail again. A long one is read at most once for each two percent."""
        if not isinstance(chunk, str):
            raise TypeError(f"Each chunk must be a string, not {type(chunk).__name__}.")
        self._text += chunk
        if len(self._text) > MAX_TEXT_CHARACTERS:
            raise TextTooLongError(0, len(self._text))
        has_grown = len(self._text) - self._tried > (len(self._text) - self._start) // 50
        return has_grown and bool(_MAY_HAVE_ENDED.search(self._text, self._done))

    def _settled_piece(self) -> str:
        """Up to the last sentence that stays. What follows decides whether abuse goes, and with which space."""
        tail, reader, self._tried = self._text[self._start :], self._moderator.reader, len(self._text)
        (placed,) = reader.read([tail])
        if not placed:
            return ""
        markup = placed[0][0].markup
        limit = settled(tail, markup, reader.terms)
        ends = {place.whole: place.offset + len(each.view.original) for place, each in placed if not place.fixed}
        ended = [each for each in placed if not each[0].fixed and has_ended(markup.prose, ends[each[0].whole], limit)]
        last = ended[-1][0].span(0, len(ended[-1][1].view.original))[1] if ended else 0
        if self._start + last <= self._done:
            return ""
        reports = self._check([each for each in placed if each[0].span(0, 1)[0] < last])
        end = self._done
        for report in reports:
            brings = "".join(edit.replacement for edit in report.edits)
            if report.cause is Cause.NOTHING_LEFT or _MAY_NEED_ESCAPING.search(brings):
                break
            if report.cause is not Cause.DROPPED:
                end = max(end, report.end)
        piece = self._give([report for report in reports if report.start < end], end)
        first = self.reports[1 - SENTENCES :][0] if piece else None  # the next passage may begin with it
        if first and first.cause in (Cause.NO_HARM, Cause.REWRITTEN) and first.start > self._start:
            self._start += fresh_start(tail, markup, first.start - self._start)
        return piece

    def _rest(self) -> str:
        (placed,) = self._moderator.reader.read([self._text[self._start :]])
        piece = self._give(self._check(placed), len(self._text))
        reports = with_doubts(self.reports, self._moderator.standards.review_below)
        self.output = SafeManifoldOutput.of([self._text], [reports])
        return piece

    def _check(self, placed: Placed) -> list[SentenceReport]:
        """Return the reports that have not been given, with offsets in the whole text."""
        (plan,) = self._moderator.plan([placed], self._context, self._known, self._in_distress)
        self._in_distress = plan.has_distress
        (reports,) = self._moderator.finish([plan], self._known)
        return [_moved(each, self._start) for each in reports if self._start + each.end > self._done]

    def _give(self, reports: Sequence[SentenceReport], end: int) -> str:
        piece = edited(self._text[self._done : end], (_moved(each, -self._done) for each in reports))
        self.piece_reports, self._done = list(reports), end
        self.reports += reports
        return piece


def _moved(report: SentenceReport, by: int) -> SentenceReport:
    def moved(edits: Iterable[Edit]) -> tuple[Edit, ...]:
        return tuple(Edit(each.start + by, each.end + by, each.replacement) for each in edits)

    marks = tuple((start + by, end + by) for start, end in report.marks)
    others = tuple(replace(each, edits=moved(each.edits)) for each in report.alternatives)
    start, end = report.start + by, report.end + by
    return replace(report, start=start, end=end, edits=moved(report.edits), marks=marks, alternatives=others)
