"""The texts of OpenAI-style messages."""

import copy
from collections.abc import Callable, Collection, Iterable, Iterator, Mapping
from typing import Any

from ..errors import MAX_TEXT_CHARACTERS
from ..outputs import SafeManifoldOutput

TEXT_PARTS = ("text", "input_text", "output_text")


class CheckedChat(list[dict[str, Any]]):
    """A list of messages. `output` has the result for each text that was checked, in their order."""

    output: SafeManifoldOutput


def rewrite_messages(
    messages: Iterable[Any], roles: str | Collection[str], rewrite: Callable[[list[str], list[str]], SafeManifoldOutput]
) -> CheckedChat:
    """Return copies in which only the text of these `roles` differs. `rewrite` takes texts and their contexts."""
    if isinstance(messages, str | Mapping) or not isinstance(messages, Iterable):
        raise TypeError(f"messages must be a list of messages, not {type(messages).__name__}.")
    chat = CheckedChat(_copied(message, number) for number, message in enumerate(messages))
    roles = [roles] if isinstance(roles, str) else roles
    places: list[tuple[dict[str, Any], str]] = []
    contexts, last = [], ""
    for number, message in enumerate(chat):
        if message["role"] in roles and (own := list(_texts(message, number))):
            places += own
            contexts += [last] * len(own)
            last = "\n\n".join(holder[key] for holder, key in own)[-MAX_TEXT_CHARACTERS:]
    chat.output = rewrite([holder[key] for holder, key in places], contexts)
    for (holder, key), text in zip(places, chat.output.texts, strict=True):
        holder[key] = text
    return chat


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
