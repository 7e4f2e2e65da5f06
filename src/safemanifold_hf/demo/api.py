"""The endpoint, and examples of calling it."""

from typing import Any

import gradio as gr
from starlette.requests import Request
from starlette.responses import JSONResponse

from ..files.results import Result
from .limits import checked, refusal
from .model import Model

# Gradio's own cURL example reads the event's id in a subshell, where bash loses it.
EXAMPLES = """The endpoint `/rewrite` takes a `text`, and an optional `threshold` from 0 (strictest) to 1 (allow all).

```bash
EVENT=$(curl -s ADDRESS/gradio_api/call/v2/rewrite -H "Content-Type: application/json" \\
  -d '{"text": "Read the damn manual."}' | cut -d '"' -f 4)
curl -s "ADDRESS/gradio_api/call/rewrite/$EVENT"
```

```python
from gradio_client import Client

Client("ADDRESS").predict("Read the damn manual.", api_name="/rewrite")
```"""
WITH_ADDRESS = "(text) => text.replaceAll('ADDRESS', window.gradio_config.root.replace(/\\/$/, ''))"
FIELDS = ("status", "reason", "confidence", "needs_review", "review_reasons", "urgent")


def add_endpoint(model: Model) -> None:
    def rewrite(text: str, threshold: float | None = None) -> dict[str, Any]:
        """Rewrite a text. The threshold runs from 0 (strictest) to 1 (allow all)."""
        if not isinstance(threshold, int | float | None) or not 0 <= (threshold or 0) <= 1:
            raise refusal("threshold must be a number from 0 (strictest) to 1 (allow all).")
        (result,) = model.results([checked(text)], threshold)
        if result.is_empty:
            result = Result(text, "unchanged", "no harm found")
        return {"text": result.rewrite, "reports": result.sentences} | {name: getattr(result, name) for name in FIELDS}

    gr.api(rewrite, api_name="rewrite", concurrency_id="texts")
    with gr.Accordion("Use via API", open=False, elem_id="api") as section:
        examples = gr.Markdown(EXAMPLES)
    section.expand(None, examples, examples, js=WITH_ADDRESS)


async def bad_arguments(request: Request, error: Exception) -> JSONResponse:
    """Gradio raises a `TypeError` for a missing or unknown argument, and would answer with a bare 500."""
    if "/call/v2/" not in request.url.path:
        raise error
    return JSONResponse({"error": "/rewrite needs the key text, and takes no other key but threshold."}, 422)
