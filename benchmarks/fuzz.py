"""Fuzz our own readers or the span finder. A crash leaves its input in a file, which should become a test.

pip install atheris
python benchmarks/fuzz.py readers -max_total_time=120
python benchmarks/fuzz.py spans -max_total_time=120
"""

import sys
from contextlib import suppress
from io import BytesIO
from pathlib import Path
from tempfile import TemporaryDirectory
from zipfile import ZipFile

import atheris

with atheris.instrument_imports(include=["safemanifold_hf"]):
    from safemanifold_hf.files.columns import Column
    from safemanifold_hf.files.reading import FORMATS, open_table
    from safemanifold_hf.files.results import Result
    from safemanifold_hf.files.writing import Layout
    from safemanifold_hf.text.markup import Markup
    from safemanifold_hf.text.protection import protected_spans
    from safemanifold_hf.text.segments import segment
    from safemanifold_hf.text.settling import settled
    from safemanifold_hf.text.view import make_view

WORKBOOK = Path(__file__).parents[1] / "tests/fixtures/files/hidden_sheet.xlsx"
# Random bytes seldom make syntax, so a byte stands for one of these, or else for itself.
PARTS = [
    *[
        "text",
        ",",
        ";",
        "\t",
        "\n",
        "\r\n",
        '"',
        '{"text": ',
        '"a": ',
        "}",
        "[",
        "]",
        "NaN",
        "1e999",
        "\\ud83d",
        "\\u0000",
    ],
    *["```", "`", "<b>", "</b>", "<a href='", "'>", "[quote]", "[/quote]", "](", ")", "&amp;", "&#55357;", "|", "> "],
    *["http://a.com/", "@a", "Hi. ", "f u c k", "\ufeff", "😀", "İ", "\u200b", "**", "_x0041_", "9" * 30, "0.5"],
    *[
        "<row>",
        "</row>",
        "<c>",
        "<c t='s'>",
        "<c t='d'>",
        "<c t='b'>",
        "<c s='1'>",
        "</c>",
        "<v>",
        "</v>",
        "<f>",
        "</f>",
    ],
]


def text_of(data: bytes) -> str:
    return "".join(PARTS[byte % len(PARTS)] if byte > 127 else chr(byte) for byte in data)


def readers(data: bytes) -> None:
    """A file is refused with a message, or else it can be written in any format."""
    source, target = (FORMATS[byte % len(FORMATS)] for byte in data[:2].ljust(2))
    with TemporaryDirectory() as folder:
        (path := Path(folder, f"in.{source}")).write_text(text_of(data[2:]), encoding="utf-8", newline="")
        if source == "xlsx":
            with ZipFile(WORKBOOK) as old, ZipFile(path, "w") as new:
                for name in old.namelist():
                    new.writestr(
                        name, old.read(name).replace(b"</sheetData>", text_of(data[2:]).encode() + b"</sheetData>")
                    )
        rows = None
        with suppress(ValueError, OSError):
            rows = list((table := open_table(path)).rows())
        if rows is not None and table.columns:
            layout = Layout(table, Column(0), target)
            layout.write(BytesIO(), layout.fitted((row, Result("", "unchanged", "")) for row in rows))


def spans(data: bytes) -> None:
    """Every span lies in order inside its text."""
    markup = Markup.of(text := text_of(data))
    protected, done = protected_spans(markup.prose, ["hi"]), 0
    for piece in segment(markup.prose, protected, lambda start, end: end - start > 40):
        first, last = markup.span(piece.start, piece.end)
        assert done <= piece.start < piece.end and 0 <= first <= last <= len(text)
        done, sentence = piece.end, markup.prose[piece.start : piece.end]
        view = make_view(sentence, protected_spans(sentence), lambda word: 1 + len(word) // 5)
        assert all(0 <= a <= b <= len(sentence) for a, b in (view.to_original(*word) for word in view.words))
    assert settled(text, markup, []) <= len(markup.prose)
    list(markup.worded_syntax())


if __name__ == "__main__":
    atheris.Setup(sys.argv[:1] + sys.argv[2:], {"readers": readers, "spans": spans}[sys.argv[1]])
    atheris.Fuzz()
