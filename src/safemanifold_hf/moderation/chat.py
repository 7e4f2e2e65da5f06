"""The texts of OpenAI-style messages."""

import copy
from collections.abc import Callable, Collection, Iterable, Iterator, Mapping
from typing import Any

TEXT_PARTS = ("text", "input_text", "output_text")


def rewrite_messages(
    messages: Iterable[Any], roles: str | Collection[str], rewrite: Callable[[list[str]], list[str]]
) -> list[dict[str, Any]]:
    """Copies of the messages, in which only the text of these `roles` differs."""
    if isinstance(messages, str | Mapping) or not isinstance(messages, Iterable):
        raise TypeError(f"messages must be a list of messages, not {type(messages).__name__}.")
    copies = [_copied(message, number) for number, message in enumerate(messages)]
    roles = [roles] if isinstance(roles, str) else roles
    places = [place for number, each in enumerate(copies) if each["role"] in roles for place in _texts(each, number)]
    for (holder, key), text in zip(places, rewrite([holder[key] for holder, key in places]), strict=True):
        holder[key] = text
    return copies


def _copied(message: Any, number: int) -> dict[str, Any]:
    fields = message.model_dump(exclude_unset=True) if hasattr(message, "model_dump") else message  # the SDK's own
    if not isinstance(fields, Mapping) or "role" not in fields:
        raise TypeError(f"messages[{number}] must be a mapping with a role.")
    return copy.deepcopy(dict(fields))


def _texts(message: dict[str, Any], number: int) -> Iterator[tuple[dict[str, Any], str]]:
    content = message.get("content")
    if isinstance(content, str):
        yield message, "content"
        return
    if not isinstance(content, list | tuple | None) or not all(isinstance(part, dict) for part in content or ()):
        raise TypeError(f"The content of messages[{number}] must be a string or a list of parts.")
    for part in content or ():
        if part.get("type", "text") in TEXT_PARTS:
            if not isinstance(part.get("text"), str):
                raise TypeError(f"A text part of messages[{number}] has no text.")
            yield part, "text"
