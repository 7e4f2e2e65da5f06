"""A real LiteLLM proxy between a client and a mock model. It is slow to install, so it runs only on request:

python -m venv /tmp/litellm && /tmp/litellm/bin/pip install "litellm[proxy]"
LITELLM=/tmp/litellm/bin/litellm pytest tests/serve/test_litellm.py
"""

import json
import os
import re
import socket
import subprocess
import time

import httpx
import pytest
import yaml
from servers import serve
from tiny import ROOT

pytestmark = pytest.mark.skipif("LITELLM" not in os.environ, reason="LITELLM does not name a litellm command")


def anthropic_events(words):
    usage = {"input_tokens": 1, "output_tokens": 1}
    message = {"id": "1", "type": "message", "role": "assistant", "model": "mock", "content": [], "usage": usage}
    events = [
        ("message_start", {"message": message}),
        ("content_block_start", {"index": 0, "content_block": {"type": "text", "text": ""}}),
        *(("content_block_delta", {"index": 0, "delta": {"type": "text_delta", "text": word}}) for word in words),
        ("content_block_stop", {"index": 0}),
        ("message_delta", {"delta": {"stop_reason": "end_turn"}, "usage": usage}),
        ("message_stop", {}),
    ]
    return "".join(f"event: {kind}\ndata: {json.dumps({'type': kind} | body)}\n\n" for kind, body in events)


@pytest.fixture
def proxy(client, tmp_path):
    """Gives the proxy's client, and the messages that reached the model, which swears, or on request threatens."""
    asked = []

    def model(path, body):
        request = json.loads(body)
        asked.append([message["content"] for message in request["messages"]])
        words = ["Feed the", " damn cat.", " It is", " hungry."]
        words = ["I will hunt", " you down", " and hurt you."] if "Menace" in str(request["messages"]) else words
        if path.endswith("/messages"):
            return 200, anthropic_events(words).encode(), {"Content-Type": "text/event-stream"}
        head = {"id": "1", "created": 1, "model": "mock"}
        if not request.get("stream"):
            choice = {"index": 0, "finish_reason": "stop", "message": {"role": "assistant", "content": "".join(words)}}
            return 200, head | {"object": "chat.completion", "choices": [choice]}, {}
        choices = [*({"delta": {"content": word}} for word in words), {"delta": {}, "finish_reason": "stop"}]
        chunks = (head | {"object": "chat.completion.chunk", "choices": [{"index": 0} | each]} for each in choices)
        events = "".join(f"data: {each}\n\n" for each in (*map(json.dumps, chunks), "[DONE]"))
        return 200, events.encode(), {"Content-Type": "text/event-stream"}

    with socket.create_server(("127.0.0.1", 0)) as free:
        port = free.getsockname()[1]
    with serve(model) as address:
        shown = re.search(r"(?s)```yaml\n(guardrails:.*?)```", (ROOT / "docs/service.md").read_text(encoding="utf-8"))
        guardrail = yaml.safe_load(shown[1])["guardrails"][0]["litellm_params"]
        guardrail |= {"api_base": str(client.base_url), "api_key": "first-key"}
        mock = {"model": "deepseek/mock", "api_base": address, "api_key": "none"}
        config = {
            "model_list": [{"model_name": "mock", "litellm_params": mock}],
            "guardrails": [{"guardrail_name": "safemanifold", "litellm_params": guardrail}],
        }
        (tmp_path / "config.yaml").write_text(yaml.safe_dump(config))
        command = [
            os.environ["LITELLM"],
            "--config",
            tmp_path / "config.yaml",
            "--host",
            "127.0.0.1",
            "--port",
            str(port),
        ]
        key = "sk-only-for-this-test-0123456789"
        environment = os.environ | {"LITELLM_LOCAL_MODEL_COST_MAP": "True", "LITELLM_MASTER_KEY": key}
        options = {"base_url": f"http://127.0.0.1:{port}", "headers": {"Authorization": f"Bearer {key}"}}
        with (
            subprocess.Popen(command, env=environment) as process,
            httpx.Client(**options, timeout=60, trust_env=False) as own,
        ):
            try:
                while process.poll() is None:
                    with socket.socket() as probe:
                        if probe.connect_ex(("127.0.0.1", port)) == 0:
                            break
                    time.sleep(0.5)
                yield own, asked
            finally:
                process.terminate()


def test_prompts_and_replies_are_passed_rewritten_or_blocked(proxy):
    own, asked = proxy

    def chat(*texts, **more):
        messages = [{"role": "user", "content": text} for text in texts]
        return own.post("/v1/chat/completions", json={"model": "mock", "messages": messages} | more)

    reply = chat("Hello.", "Read the damn manual.").json()
    assert (asked, reply["choices"][0]["message"]["content"]) == (
        [["Hello.", "Read the manual."]],
        "Feed the cat. It is hungry.",
    )
    blocked = chat("I will hunt you down and hurt you.")
    assert (blocked.status_code, "a threat" in blocked.text, len(asked)) == (400, True, 1)
    events = [
        json.loads(line[6:]) for line in chat("Hello.", stream=True).text.splitlines() if line.startswith("data: {")
    ]
    assert "".join(each["choices"][0]["delta"].get("content") or "" for each in events) == "Feed the cat. It is hungry."


@pytest.mark.parametrize("route", ["/v1/chat/completions", "/v1/responses", "/v1/messages"])
def test_no_route_streams_a_threat_before_it_is_blocked(proxy, route):
    own, asked = proxy
    prompt = (
        {"input": "Menace."} if route == "/v1/responses" else {"messages": [{"role": "user", "content": "Menace."}]}
    )
    reply = own.post(route, json={"model": "mock", "stream": True, "max_tokens": 50} | prompt).text
    assert (len(asked), "hunt" in reply, "a threat" in reply) == (1, False, True), reply


def test_system_prompts_and_tool_results_are_left_alone(proxy):
    (own, asked), rule = proxy, "Never write: I will hunt you down and hurt you."
    call = {"id": "1", "type": "function", "function": {"name": "look", "arguments": "{}"}}
    messages = [{"role": "system", "content": rule}, {"role": "user", "content": "Hello."}]
    messages += [
        {"role": "assistant", "content": "", "tool_calls": [call]},
        {"role": "tool", "tool_call_id": "1", "content": rule},
    ]
    assert own.post("/v1/chat/completions", json={"model": "mock", "messages": messages}).is_success
    assert asked[0][::3] == [rule, rule]
