"""Shadow mode, the log, policies by name, and what real clients do."""

import json
import socket
from pathlib import Path

import pytest

from safemanifold_hf.cli.serve import read_policies
from safemanifold_hf.serve import middleware
from safemanifold_hf.serve.app import server_config
from safemanifold_hf.serve.decisions import Decisions
from safemanifold_hf.serve.service import LONG_TEXT, tokens_in

RUDE, THREAT = "Read the damn manual.", "I will hunt you down and hurt you."
ANALYZE, GUARDRAIL = "/v1alpha1/comments:analyze", "/beta/litellm_basic_guardrail_api"


def toxicity(client, text, **more):
    reply = client.post(ANALYZE, json={"comment": {"text": text}, "requestedAttributes": {"TOXICITY": {}}} | more)
    return (
        reply.json()["attributeScores"]["TOXICITY"]["summaryScore"]["value"] if reply.is_success else reply.status_code
    )


def test_in_the_shadow_everything_passes_and_the_log_has_no_text(running, tmp_path):
    with running(settings={"decisions": Decisions("abc", tmp_path / "log.jsonl", shadow=True)}) as client:
        assert client.post(GUARDRAIL, json={"texts": [THREAT], "litellm_call_id": "1"}).json() == {"action": "NONE"}
        assert toxicity(client, THREAT, clientToken="2") == 0
        reply = client.post("/v1/moderations", json={"input": THREAT}, headers={"X-Request-Id": "3"})
        assert not reply.json()["results"][0]["flagged"]
        (result,) = client.post("/v1/rewrite", json={"texts": [RUDE], "id": "4"}).json()["results"]
        assert (result["text"], result["status"], result["shadow"]["text"]) == (RUDE, "unchanged", "Read the manual.")
        metrics = client.get("/metrics").text
    lines = list(map(json.loads, (log := (tmp_path / "log.jsonl").read_text()).splitlines()))
    assert [(each["id"], each["status"]) for each in lines] == list(
        zip("1234", ["blocked", "flagged", "flagged", "rewritten"], strict=True)
    )
    first = lines[0]
    assert (first["review_reasons"], first["model"], len(first["policy_fingerprint"])) == (["threat"], "abc", 16)
    assert (first["scores"]["threat"] > 0.9, "hunt" in log, "manual" in log) == (True, False, False)
    assert 'safemanifold_statuses_total{policy="default",route="litellm",status="blocked"} 1.0' in metrics
    assert 'safemanifold_categories_total{category="threat",policy="default"} 3.0' in metrics


@pytest.mark.skipif(not Path("/dev/full").exists(), reason="needs Linux")
def test_a_full_disk_loses_no_request(running):
    with running(settings={"decisions": Decisions("", Path("/dev/full"), True)}) as client:
        assert client.post("/v1/rewrite", json={"texts": [RUDE]}).json()["results"][0]["text"] == "Read the manual."
        assert "safemanifold_log_lines_lost_total 1.0" in client.get("/metrics").text


def test_a_request_names_its_policy(running, tmp_path):
    (tmp_path / "lobby.yaml").write_text("actions: {explicit: allow}")
    assert (list(read_policies(None)), list(read_policies("game"))) == (
        ["default", "chatbot", "children", "forum", "game"],
        ["default", "game"],
    )
    with running(policies=read_policies(str(tmp_path)), settings={"has_channels": True}) as client:

        def answers(name):
            own = client.post("/v1/rewrite", json={"texts": [RUDE], "policy": name})
            theirs = client.post(
                GUARDRAIL, json={"texts": [RUDE], "additional_provider_specific_params": {"policy": name}}
            )
            score = toxicity(client, RUDE, communityId=name)
            return (
                (own.json()["results"][0]["status"], theirs.json()["action"], score > 0.5)
                if own.is_success
                else (own.status_code, theirs.status_code, score)
            )

        assert answers("lobby") == ("unchanged", "NONE", False)
        assert answers(None) == ("rewritten", "GUARDRAIL_INTERVENED", True)
        assert answers("lobbby") == (400, 400, 400)


@pytest.mark.parametrize("name", ["forum", "game", "children", "chatbot"])
def test_every_shipped_policy_blocks_a_threat_and_passes_thanks(bundled, name):
    assert bundled([THREAT, "Thanks!"], policy=name).statuses == ["blocked", "unchanged"]


def test_a_nudge_has_alternatives_and_advice_and_only_named_origins_may_ask(running):
    with running(["key"], settings={"origins": ["https://forum.example"]}) as client:
        body = {"texts": ["This stupid plan is a load of crap."], "alternatives": 3}
        (result,) = client.post("/v1/rewrite", json=body).json()["results"]
        assert 0 < len({*result["alternatives"]} - {result["text"]}) == len(result["alternatives"]) <= 3
        assert result["advice"]
        for origin, code in (("https://forum.example", 200), ("https://other.example", 400)):
            headers = {"Origin": origin, "Access-Control-Request-Method": "POST", "x-api-key": ""}
            assert client.options("/v1/rewrite", headers=headers).status_code == code


def test_a_given_language_turns_detection_off(client):
    text = "Thanks for that. Das ist ein sehr schönes Haus am See."
    assert (toxicity(client, text), toxicity(client, text, languages=["en"]) < 0.5) == (400, True)


def test_a_connection_outlasts_discourses_minute():
    assert server_config(None).timeout_keep_alive > 60


def test_litellm_may_send_a_photo(client):
    body = {"texts": [RUDE], "images": ["A" * 6_000_000] * 2}
    assert client.post(GUARDRAIL, json=body).json()["blocked_reason"].endswith("images are not checked")
    body["additional_provider_specific_params"] = {"allow_unchecked": True}
    assert client.post(GUARDRAIL, json=body).json()["texts"] == ["Read the manual."]


def test_emoji_queue_as_a_long_text_and_short_lines_give_a_small_answer(client):
    assert tokens_in("😀" * 500) > LONG_TEXT > tokens_in("word " * 900)
    reply = client.post("/v1/rewrite", json={"texts": ["Ok.\n" * 5000 + RUDE]})
    (result,) = reply.json()["results"]
    assert (len(reply.content) < 400_000, result["sentences"][-1]["status"]) == (True, "rewritten")
    assert len(result["sentences"]) + result["omitted_sentences"] == 5001


def test_a_stalled_upload_is_given_up(client, monkeypatch):
    monkeypatch.setattr(middleware, "STALLED_SECONDS", 0.1)
    with socket.create_connection((client.base_url.host, client.base_url.port), timeout=30) as connection:
        connection.sendall(b"POST /v1/screen HTTP/1.1\r\nHost: x\r\nx-api-key: first-key\r\nContent-Length: 9\r\n\r\n{")
        assert connection.makefile("rb").read().startswith(b"HTTP/1.1 408")
