"""Checking a text that arrives in pieces."""

import asyncio
import re
from collections.abc import AsyncIterable, Iterable
from typing import Self

from ..errors import MAX_TEXT_CHARACTERS, TextTooLongError
from ..outputs import SafeManifoldOutput
from ..reports import Cause
from ..text.edits import Edit, apply_edits
from ..text.settling import has_ended, settled
from .moderator import Known, Moderator

_MAY_HAVE_ENDED = re.compile(r"[.!?…。！？\r\n>\]]")
_MAY_NEED_ESCAPING = re.compile(r'[<>&"]')


class CheckedStream:
    """An iterator of checked text, or an async one if `chunks` is. Once it has ended, `output` has the whole result."""

    def __init__(self, chunks: Iterable[str] | AsyncIterable[str], moderator: Moderator) -> None:
        if not isinstance(chunks, Iterable | AsyncIterable):
            raise TypeError(f"chunks must be an iterator of strings, or an async one, not {type(chunks).__name__}.")
        self._plain = iter(chunks) if isinstance(chunks, Iterable) else None
        self._async = aiter(chunks) if isinstance(chunks, AsyncIterable) else None
        self._moderator, self._known = moderator, Known({}, {})
        self._text, self._given, self._done, self._tried = "", "", 0, 0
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
        """Whether it is worth reading the text again. A long one is read at most once for each half percent."""
        if not isinstance(chunk, str):
            raise TypeError(f"Each chunk must be a string, not {type(chunk).__name__}.")
        self._text += chunk
        if len(self._text) > MAX_TEXT_CHARACTERS:
            raise TextTooLongError(0, len(self._text))
        has_grown = len(self._text) - self._tried > len(self._text) // 200
        return has_grown and bool(_MAY_HAVE_ENDED.search(self._text, self._done))

    def _settled_piece(self) -> str:
        """Up to the last sentence that stays. What follows decides whether abuse goes, and with which space."""
        text, reader, self._tried = self._text, self._moderator.reader, len(self._text)
        (placed,) = reader.read([text])
        if not placed:
            return ""
        markup = placed[0][0].markup
        limit = settled(text, markup, reader.terms)
        ends = {place.whole: place.offset + len(each.view.original) for place, each in placed if not place.fixed}
        ended = [(place, each) for place, each in placed if not place.fixed]
        ended = [(place, each) for place, each in ended if has_ended(markup.prose, ends[place.whole], limit)]
        if not ended or ended[-1][0].span(0, len(ended[-1][1].view.original))[1] <= self._done:
            return ""
        plan = self._moderator.plan([ended], self._known)
        (reports,), kept = self._moderator.finish(plan, self._known), 0
        edits: list[Edit] = []
        for report in reports:
            brings = "".join(edit.replacement for edit in report.edits)
            if report.cause is Cause.NOTHING_LEFT or _MAY_NEED_ESCAPING.search(brings):
                break
            edits += report.edits
            if report.cause is not Cause.DROPPED:
                kept, self._done = len(edits), max(self._done, report.end)
        return self._new(apply_edits(text[: self._done], edits[:kept]))

    def _rest(self) -> str:
        if self.output is None:
            plans = self._moderator.plan(self._moderator.reader.read([self._text]), self._known)
            self.output = SafeManifoldOutput.of([self._text], self._moderator.finish(plans, self._known))
        return self._new(self.output.texts[0])

    def _new(self, result: str) -> str:
        piece = result[len(self._given) :]
        self._given += piece
        return piece
