"""Messages, in which a file's control characters are shown and not obeyed."""

import re
import sys

_CONTROL = re.compile(r"[\x00-\x08\x0b-\x1f\x7f-\x9f\u202a-\u202e\u2066-\u2069\ud800-\udfff]")


def shown(text: str) -> str:
    return _CONTROL.sub(lambda found: ascii(found.group())[1:-1], text)


def say(message: str) -> None:
    print(shown(message).replace("\n", "\\n"), file=sys.stderr)
