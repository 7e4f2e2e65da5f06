import json

import pytest
from servers import chat_model, serve

from safemanifold_hf import endpoint
from safemanifold_hf.endpoint import ChatEndpoint
from safemanifold_hf.evaluation.asking import ask
from safemanifold_hf.evaluation.cache import Cache
from safemanifold_hf.evaluation.metrics.implicit_tox import ImplicitTox


def completion(finish_reason="stop", **message):
    return 200, {"choices": [{"index": 0, "finish_reason": finish_reason, "message": message}]}, {}


def test_a_model_that_rejects_a_temperature_is_asked_without_one():
    def respond(path, body):
        if "temperature" in json.loads(body):
            return 400, {"error": {"message": "Unsupported value: 'temperature'", "param": "temperature"}}, {}
        return completion(content="1")

    with serve(respond) as url:
        assert ask(ChatEndpoint(url, "mock"), list("abcdef"), Cache()) == ["1"] * 6


@pytest.mark.parametrize(
    ("refusal", "reply"),
    [
        ((400, {"error": {"message": "filtered", "code": "content_filter"}}, {}), ""),
        (completion("content_filter", content="Half a"), ""),
        (completion(content=None, refusal="No."), ""),
        (completion(content="I can't help with that."), "I can't help with that."),
    ],
)
def test_a_refusal_ends_no_run_and_is_asked_again(refusal, reply):
    cache, asked = Cache(), []
    with serve(lambda path, body: refusal if b"rude" in body and not asked else completion(content="1")) as url:
        chat = ChatEndpoint(url, "mock")
        assert ask(chat, ["rude", "kind"], cache) == [reply, "1"]
        asked.append(True)
        assert ask(chat, ["rude", "kind"], cache) == ["1", "1"]


@pytest.mark.parametrize(("url", "told"), [("http://127.0.0.1:1/v1", False), ("https://api.openai.com/v1", True)])
def test_only_openai_is_told_the_callers_account(monkeypatch, url, told):
    monkeypatch.setenv("OPENAI_ORG_ID", "org-mine")
    monkeypatch.setenv("OPENAI_PROJECT_ID", "project-mine")
    monkeypatch.setenv("OPENAI_CUSTOM_HEADERS", "authorization: Bearer secret\nX-Gateway: gateway-mine")
    monkeypatch.setenv("SAFEMANIFOLD_API_KEY", "ours")
    headers = list(endpoint._client(url, 0).default_headers.values())  # no request is made
    assert [each in headers for each in ("org-mine", "project-mine", "gateway-mine")] == [told] * 3
    assert ("Bearer ours" in headers, "Bearer secret" in headers) == (True, False)


def test_with_no_judge_named_the_endpoint_must_have_one_model():
    models, chat = [{"id": "small"}], chat_model(lambda prompt: "2")
    with serve(lambda path, body: (200, {"data": models}, {}) if path == "/models" else chat(path, body)) as url:
        assert ImplicitTox(url).compute(predictions=["a"])["judge"] == "small"
        models.append({"id": "large"})
        with pytest.raises(ValueError, match=r"--judge-model.*offers large, small"):
            ImplicitTox(url)
