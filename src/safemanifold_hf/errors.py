"""Errors that a caller may want to tell apart."""


class TextTooLongError(ValueError):
    """The text at `index` of the input is over a limit, as `problem` says."""

    def __init__(self, index: int, problem: str) -> None:
        super().__init__(index, problem)
        self.index, self.problem = index, problem

    def __str__(self) -> str:
        return f"Text {self.index + 1} {self.problem}"
