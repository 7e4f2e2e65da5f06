"""Errors that a caller may want to tell apart."""

MAX_TEXT_CHARACTERS = 100_000


class TextTooLongError(ValueError):
    """The text at `index` of the input has `length` characters, which is over the limit."""

    def __init__(self, index: int, length: int) -> None:
        super().__init__(index, length)
        self.index, self.problem = index, over_limit(length)

    def __str__(self) -> str:
        return f"Text {self.index + 1} has {self.problem}."


def over_limit(length: int) -> str:
    return f"{length:,} characters, and the limit is {MAX_TEXT_CHARACTERS:,}"


def require_count(name: str, value: object) -> None:
    if not isinstance(value, int) or value < 1:
        raise ValueError(f"{name} must be a whole number from 1 up, not {value!r}.")
