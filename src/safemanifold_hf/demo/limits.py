"""What one visitor may ask for, and how a refusal is shown."""

import html

import gradio as gr

MAX_CHARACTERS = 5_000
MAX_FILE_MEGABYTES = 5
MAX_FILE_ROWS = 2_000
MAX_FILE_CHARACTERS = 400_000
MAX_QUEUE = 64
KEPT_SECONDS = 3000  # for files and their rows; with a sweep every ten minutes, both go within an hour


def refusal(message: object) -> gr.Error:
    """Gradio shows an error as HTML, and logs it unless told not to."""
    return gr.Error(html.escape(str(message)), print_exception=False)


def too_long(text: str) -> str:
    return f"That is {len(text):,} characters, and this page takes {MAX_CHARACTERS:,}."


def checked(text: object) -> str:
    if not isinstance(text, str):
        raise refusal("The text must be a string.")
    if len(text) > MAX_CHARACTERS:
        raise refusal(too_long(text))
    return text
