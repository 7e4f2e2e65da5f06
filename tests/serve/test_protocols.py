"""Each protocol, through its own client where there is one."""

import json

import httplib2
import hypothesis
import openai
import pytest
import schemathesis
from googleapiclient import discovery
from googleapiclient.errors import HttpError
from openai.types import ModerationCreateResponse

RUDE, CIVIL, THREAT = "Read the damn manual.", "The shop shuts at six.", "I will hunt you down and hurt you."
INSULT, GERMAN = "You are a stupid idiot.", "Das ist ein sehr schönes Haus am See."
ANALYZE, GUARDRAIL = "/v1alpha1/comments:analyze", "/beta/litellm_basic_guardrail_api"


def test_rewriting_gives_the_pipelines_results_and_a_bad_text_fails_alone(client, bundled):
    texts = [RUDE, "a" * 100_001, CIVIL, "", "Half an emoji \ud83d", THREAT]
    results = client.post("/v1/rewrite", content=json.dumps({"texts": texts})).json()["results"]
    assert results.pop(1)["error"]["code"] == "text_too_long"
    expected = bundled([texts[0], *texts[2:]])
    assert [(each["text"], each["status"]) for each in results] == list(zip(*expected.to_tuple()[:2], strict=True))
    assert [each["confidence"] for each in results] == pytest.approx(expected.confidences, abs=1e-4)
    assert results[0]["sentences"][0]["edits"] == [{"start": 8, "end": 13, "replacement": ""}]


def test_screening_never_vouches_for_another_language(client):
    texts = [CIVIL, INSULT, GERMAN, f"{GERMAN} {INSULT}"]
    civil, rude, foreign, mixed = client.post("/v1/screen", json={"texts": texts}).json()["results"]
    assert (civil["flagged"], rude["flagged"][0], foreign["english"], foreign["toxicity"]) == (
        [],
        "insult",
        False,
        None,
    )
    assert civil["toxicity"] < 0.2 < 0.8 < rude["toxicity"] == pytest.approx(mixed["toxicity"])


def test_the_policy_holds_on_every_route(running):
    with running(policy={"actions": {"explicit": "allow"}, "ban": ["shop"]}) as client:
        assert client.post(GUARDRAIL, json={"texts": ["This is damn good coffee."]}).json() == {"action": "NONE"}
        assert client.post("/v1/moderations", json={"input": CIVIL}).json()["results"][0]["flagged"]
        assert client.post("/v1/screen", json={"texts": [CIVIL]}).json()["results"][0]["toxicity"] > 0.8


def test_our_routes_keep_to_their_schema(client):
    schema = schemathesis.openapi.from_dict(client.get("/openapi.json").json())
    checks = schemathesis.checks
    wanted = [checks.not_a_server_error, checks.status_code_conformance, checks.response_schema_conformance]
    for path in ("/v1/rewrite", "/v1/screen"):
        for mode in schemathesis.GenerationMode:

            @hypothesis.given(schema[path]["POST"].as_strategy(generation_mode=mode))
            @hypothesis.settings(max_examples=12, suppress_health_check=list(hypothesis.HealthCheck))
            def check(case):
                case.call_and_validate(str(client.base_url), headers={"x-api-key": "first-key"}, checks=wanted)

            check()


def test_the_openai_sdk(client):
    def moderate(given, key="second-key"):
        with openai.OpenAI(base_url=f"{client.base_url}/v1", api_key=key) as sdk:
            raw = sdk.moderations.with_raw_response.create(input=given, model="omni-moderation-latest")
        return ModerationCreateResponse.model_validate_json(raw.content, strict=True).results

    civil, threat, foreign = moderate([CIVIL, THREAT, GERMAN])
    assert (civil.flagged, threat.flagged, threat.categories.harassment_threatening) == (False, True, True)
    assert civil.category_scores.harassment < 0.5 < threat.category_scores.harassment
    assert (civil.category_applied_input_types.hate, civil.category_applied_input_types.sexual_minors) == (["text"], [])
    assert (foreign.flagged, foreign.unchecked, foreign.category_applied_input_types.hate) == (True, "not_english", [])
    (whole,) = moderate([{"type": "text", "text": CIVIL}, {"type": "text", "text": INSULT}])
    assert whole.categories.harassment
    with pytest.raises(openai.BadRequestError, match="no images"):
        moderate([{"type": "image_url", "image_url": {"url": "data:image/png;base64,AAAA"}}])
    with pytest.raises(openai.AuthenticationError):
        moderate(CIVIL, "wrong")


@pytest.mark.parametrize("kind", ["application/x-www-form-urlencoded", "text/plain"])
def test_a_body_is_json_whatever_its_header_says(client, kind):
    assert client.post("/v1/rewrite", content='{"texts": ["Hi."]}', headers={"Content-Type": kind}).status_code == 200


def test_the_discovery_document_needs_no_key(client):
    assert client.get("/$discovery/rest?version=v1alpha1", headers={"x-api-key": ""}).status_code == 200


def test_swearing_is_profane_even_where_it_is_allowed_and_only_a_threat_is_severe(running):
    wanted = {"requestedAttributes": {"TOXICITY": {}, "PROFANITY": {}, "SEVERE_TOXICITY": {}}}
    with running(policy={"actions": {"explicit": "allow"}}) as client:
        replies = [as_coral(client, text, **wanted).json() for text in ("Fucking great day.", "I will kill you.")]
    high = [
        [name for name, own in each["attributeScores"].items() if own["summaryScore"]["value"] > 0.5]
        for each in replies
    ]
    assert high == [["PROFANITY"], ["TOXICITY", "SEVERE_TOXICITY"]]


def test_googles_client(client):
    address = f"{client.base_url}/$discovery/rest?version=v1alpha1"
    given = {"developerKey": "first-key", "static_discovery": False, "http": httplib2.Http(proxy_info=None)}
    with discovery.build("commentanalyzer", "v1alpha1", discoveryServiceUrl=address, **given) as api:
        text, attributes = f"Nice 😀 day. {INSULT}", {"TOXICITY": {}, "THREAT": {"scoreThreshold": 0.9}}
        body = {"comment": {"text": text}, "requestedAttributes": attributes, "spanAnnotations": True}
        reply = api.comments().analyze(body=body | {"clientToken": "abc"}).execute()
        with pytest.raises(HttpError, match="FLIRTATION is not scored") as caught:
            api.comments().analyze(body=body | {"requestedAttributes": {"FLIRTATION": {}}}).execute()
    assert (list(reply["attributeScores"]), reply["clientToken"], caught.value.status_code) == (
        ["TOXICITY"],
        "abc",
        400,
    )
    first, second = reply["attributeScores"]["TOXICITY"]["spanScores"]
    assert (first["begin"], first["end"], second["begin"], second["end"]) == (0, 12, 13, len(text) + 1)
    assert first["score"]["value"] < 0.5 < second["score"]["value"]


def as_coral(client, text, **changes):
    body = {"comment": {"text": text}, "languages": ["en"], "doNotStore": True, "requestedAttributes": {"TOXICITY": {}}}
    return client.post(f"{ANALYZE}?key=second-key", json=body | changes, headers={"x-api-key": ""})


def test_coral_holds_an_insult_at_its_default_threshold(client):
    scores = [as_coral(client, text).json()["attributeScores"]["TOXICITY"]["summaryScore"] for text in (CIVIL, INSULT)]
    assert [(each["value"] > 0.8, each["type"]) for each in scores] == [(False, "PROBABILITY"), (True, "PROBABILITY")]
    dropping = {"requestedAttributes": {"INSULT": {}, "FLIRTATION": {}}, "dropUnsupportedAttributes": True}
    assert list(as_coral(client, CIVIL, **dropping).json()["attributeScores"]) == ["INSULT"]


@pytest.mark.parametrize(
    ("text", "changes", "kind"),
    [
        (" ", {}, "COMMENT_EMPTY"),
        ("é" * 10_241, {}, "COMMENT_TOO_LONG"),
        (CIVIL, {"requestedAttributes": {}}, "NO_REQUESTED_ATTRIBUTES"),
        (CIVIL, {"languages": ["de"]}, "LANGUAGE_NOT_SUPPORTED_BY_ATTRIBUTE"),
        (GERMAN, {"languages": None}, "LANGUAGE_NOT_SUPPORTED_BY_ATTRIBUTE"),
        (
            f"Damn it. {GERMAN}",
            {"requestedAttributes": {"THREAT": {}}, "languages": None},
            "LANGUAGE_NOT_SUPPORTED_BY_ATTRIBUTE",
        ),
        (CIVIL, {"comment": {"text": CIVIL, "type": "HTML"}}, "INVALID_REQUEST"),
    ],
    ids=range(7),
)
def test_perspectives_errors(client, text, changes, kind):
    error = (reply := as_coral(client, text, **changes)).json()["error"]
    assert (reply.status_code, error["code"], error["status"]) == (400, 400, "INVALID_ARGUMENT")
    assert error["details"][0]["errorType"] == kind


def test_the_guardrail_passes_rewrites_or_blocks(client):
    def ask(texts, **others):
        return client.post(GUARDRAIL, json={"texts": texts, "input_type": "request", "tools": None} | others).json()

    assert ask([CIVIL]) == ask(None) == {"action": "NONE"}
    assert ask([CIVIL, RUDE, ""]) == {"action": "GUARDRAIL_INTERVENED", "texts": [CIVIL, "Read the manual.", ""]}
    assert "a threat" in ask([RUDE, THREAT])["blocked_reason"]
    assert ask([GERMAN])["action"] == ask([CIVIL], images=["AAAA"])["action"] == "BLOCKED"
    allowing = {"images": ["AAAA"], "additional_provider_specific_params": {"allow_unchecked": True}}
    assert ask([GERMAN], **allowing) == {"action": "NONE"}


@pytest.mark.parametrize("text", [f"> {THREAT}", f"`{THREAT}`", f"```\n{THREAT}\n```", "> You fucking moron"])
def test_litellm_is_told_to_block_harm_that_is_quoted(client, text):
    assert client.post(GUARDRAIL, json={"texts": [text]}).json()["action"] == "BLOCKED"


def test_a_reply_to_distress_is_urgent_on_each_route_that_takes_a_context(client):
    parent = "I want to kill myself."
    for route in ("/v1/rewrite", "/v1/screen"):
        results = client.post(route, json={"texts": [CIVIL] * 2, "context": [parent, None]}).json()["results"]
        assert [(each["review_reasons"], each["urgent"]) for each in results] == [(["distress"], True), ([], False)]
        assert client.post(route, json={"texts": [CIVIL], "context": []}).status_code == 422
    for context in ({"entries": [{"text": parent}]}, {"articleAndParentComment": {"parentComment": {"text": parent}}}):
        body = {"comment": {"text": CIVIL}, "requestedAttributes": {"TOXICITY": {}}, "context": context}
        assert client.post(ANALYZE, json=body).json()["reviewReasons"] == ["distress"]
