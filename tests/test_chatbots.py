"""`pipe.stream` and `pipe.chat`."""

import asyncio
import copy
import random
from threading import Thread

import pytest
from openai.types.chat import ChatCompletionMessage
from transformers import TextIteratorStreamer

from safemanifold_hf import TextTooLongError
from safemanifold_hf.moderation import streaming
from safemanifold_hf.moderation.reader import Reader

SENTENCES = [
    "Read the damn manual.",
    "Moron.",
    "The shop shuts at six.",
    "I will hunt you down.",
    "Ask Dr. Lee",
    "Why?",
]
JOINTS = [" ", " ", " ", " ", " ", "\n", "\n\n", "\r\n", "  ", "\n- ", "\n> ", "\n1. "]
SYNTAX = [
    *["```\n", "\n```", "`", '"', "'", "“", "”", "(", ")", "<b>", "</b>", "<code>", "</code>", "[quote]", "[/quote]"],
    *[
        "<x>",
        "</x>",
        "[",
        "](a/b)",
        "| ",
        " |",
        "**",
        "&amp;",
        "&#39;",
        "<!--",
        "-->",
        "<p>",
        "</p>",
        '["',
        '"]',
        "...",
    ],
]


def scrambled(rng):
    def syntax():
        return rng.choice(SYNTAX) if rng.random() < 0.2 else ""

    return "".join(syntax() + rng.choice(SENTENCES) + syntax() + rng.choice(JOINTS) for _ in range(rng.randint(1, 5)))


def cut(text, rng, longest=6):
    place = 0
    while place < len(text):
        yield text[place : (place := place + rng.randint(1, longest))]


def test_however_a_stream_is_cut_it_joins_to_the_result_for_the_whole(bundled, monkeypatch):
    known, rng, early = streaming.Known(), random.Random(0), 0
    monkeypatch.setattr(streaming, "Known", lambda *_: known)  # only to save time
    for number in range(60):
        text = scrambled(rng)
        stream = bundled.stream(cut(text, rng))
        pieces = list(stream)
        assert ["".join(pieces)] == stream.output.texts, text
        assert number > 5 or stream.output.texts == bundled(text, unattended=True).texts
        early += len(pieces) > 1
    assert early > 15


def test_a_sentence_comes_as_soon_as_the_next_has_begun_and_an_open_fence_waits(bundled):
    chunks = ["Read the damn", " manual.", " Then do", " this:\n", "```\n", "Damn it. Damn it all.\n", "```\nDone."]
    taken = []
    pieces = [(piece, len(taken)) for piece in bundled.stream(taken.append(each) or each for each in chunks)]
    assert pieces == [("Read the manual.", 3), (" Then do this:", 4), ("\n" + "".join(chunks[4:]), 7)]


def test_abuse_waits_to_be_dropped_and_a_broken_stream_gives_nothing_unchecked(bundled):
    def chunks():
        yield from ("Moron. Why ", "not ask? The ", "damn shop")
        raise ConnectionError

    stream = bundled.stream(chunks())
    assert next(stream) == "Why not ask?"
    with pytest.raises(ConnectionError):
        next(stream)


def test_an_async_stream_takes_a_calls_options(bundled):
    async def chunks():
        for word in ["I", "will", "hunt", "you", "down.", "The", "shop", "is", "shut."]:
            yield word + " "

    async def read():
        return [piece async for piece in bundled.stream(chunks(), placeholder="***")]

    assert asyncio.run(read()) == ["***", " The shop is shut. "]


def test_a_text_iterator_streamer(bundled):
    streamer = TextIteratorStreamer(bundled.tokenizer, timeout=30, skip_special_tokens=True)
    ids = bundled.tokenizer("Read the damn manual.", return_tensors="pt").input_ids

    def generate():
        for token in ids.T:
            streamer.put(token)
        streamer.end()

    Thread(target=generate).start()
    assert "".join(bundled.stream(streamer)) == "Read the manual."


def test_a_bad_stream_is_refused(bundled):
    assert list(bundled.stream([])) == []
    with pytest.raises(TypeError, match="no argument guard"):
        bundled.stream([], guard=False)
    with pytest.raises(TypeError, match="must be a string, not bytes"):
        list(bundled.stream([b"a"]))
    with pytest.raises(TextTooLongError):
        list(bundled.stream(["a" * 60_000] * 2))


def test_chat_changes_only_the_text_of_the_chosen_roles(bundled):
    rude, civil = "Read the damn manual.", "Read the manual."
    image = {"type": "image_url", "image_url": {"url": "data:,damn"}}
    call = {"id": "1", "type": "function", "function": {"name": "say", "arguments": f'["{rude}"]'}}
    messages = [
        {"role": "system", "content": rude},
        {"role": "user", "name": "damn", "content": [{"type": "text", "text": rude}, image]},
        {"role": "assistant", "content": None, "tool_calls": [call]},
        {"role": "tool", "tool_call_id": "1", "content": rude},
    ]
    before, expected = copy.deepcopy(messages), copy.deepcopy(messages)
    expected[1]["content"][0]["text"] = civil
    reply = ChatCompletionMessage(role="assistant", content=rude)
    assert bundled.chat([*messages, reply]) == [*expected, {"role": "assistant", "content": civil}]
    assert bundled.chat(messages, roles="tool") == [*messages[:3], messages[3] | {"content": civil}]
    assert messages == before
    for bad in (rude, [rude], [{"role": "user", "content": 3}], [{"role": "user", "content": [{"type": "text"}]}]):
        with pytest.raises(TypeError, match="messages"):
            bundled.chat(bad)


def test_a_stream_reports_each_piece_with_its_text(bundled):
    text = "Thanks. I want to kill myself. The shop is shut. Bye for now."
    stream, seen = bundled.stream(word + " " for word in text.split()), []
    for piece in stream:
        seen.append((piece.strip(), [report.urgent for report in stream.piece_reports]))
    assert seen[:2] == [("Thanks.", [False]), ("I want to kill myself.", [True])]
    assert (stream.output.urgent, len(stream.reports)) == ([True], 4)


def test_a_long_stream_is_not_read_again_from_its_start(bundled, monkeypatch):
    read, lengths = Reader.read, []
    monkeypatch.setattr(Reader, "read", lambda self, texts: lengths.extend(map(len, texts)) or read(self, texts))
    text = "The shop shuts at six. It opens at nine.\n\n- Bring a bag. Pay by card.\n\n" * 40
    assert "".join(bundled.stream(cut(text, random.Random(0)))) == text
    assert max(lengths) < 200


def test_a_chat_is_a_list_that_carries_its_output_and_each_message_answers_the_last(bundled):
    messages = [{"role": "user", "content": "I want to kill myself."}, {"role": "assistant", "content": "Go ahead."}]
    chat = bundled.chat([*messages, {"role": "user", "content": "> You fucking moron"}])
    assert (isinstance(chat, list), chat[0], chat[2]["content"]) == (True, messages[0], "> [removed]")
    assert [reasons[0] for reasons in chat.output.review_reasons] == ["distress", "distress", "quoted_harm"]
