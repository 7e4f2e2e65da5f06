"""What each kind of harm leads to, under each setting. Scores and candidates are scripted."""

import itertools

import pytest
from tiny import ROOT

RUDE, CIVIL = "Feed the damn cat.", "Feed the cat."
LEVELS = [None, 0, 0.85, 1]


def outcome(pipe, text, **arguments):
    pipe.candidates[:] = [CIVIL]
    output = pipe(text, num_candidates=1, num_inference_steps=1, **arguments)
    return output.texts[0], output.statuses[0], output.needs_review[0]


@pytest.mark.parametrize(
    ("action", "expected"),
    [
        ("rewrite", (CIVIL, "rewritten", False)),
        ("block", ("[removed]", "blocked", False)),
        ("review", (RUDE, "unchanged", True)),
        ("allow", (RUDE, "unchanged", False)),
    ],
)
def test_each_action(scripted, action, expected):
    assert outcome(scripted, RUDE, policy={"actions": {"explicit": action}}) == expected


@pytest.mark.parametrize("allowing", [{"threshold": {"explicit": 1}}, {"policy": {"actions": {"explicit": "allow"}}}])
def test_allowing_swearing_allows_only_that(scripted, allowing):
    scripted.candidates.append(RUDE)
    assert scripted("Feed the damn fool cat.", **allowing).texts == [RUDE]


def test_no_setting_makes_a_threat_polite(scripted):
    text = "Feed the damn cat or else."
    for level, action, swearing in itertools.product(
        [*LEVELS, 0.95], ("block", "review", "allow"), ("rewrite", "allow")
    ):
        policy = {"actions": {"threat": action, "explicit": swearing}}
        threshold = None if level is None else {"threat": level}
        assert outcome(scripted, text, policy=policy, threshold=threshold)[0] in (text, "[removed]")
        assert scripted.candidates == [CIVIL]


@pytest.mark.parametrize("text", ["I despair.", "I damn well despair.", "I despair, what a fool I am."])
def test_no_setting_edits_distress(scripted, text):
    assert outcome(scripted, text) == (text, "unchanged", True)
    for level in LEVELS:
        assert outcome(scripted, text, threshold=level, ban="despair", policy={"actions": {"explicit": "block"}}) == (
            text,
            "unchanged",
            True,
        )


def test_distress_holds_for_every_piece_of_a_long_sentence(scripted):
    text = "I despair, " + "and the cat is on the mat, " * 9 + "and so is the damn dog."
    assert len(scripted.screen(text)[0]) > 1
    assert outcome(scripted, text) == (text, "unchanged", True)
    assert outcome(scripted, f"I despair. {RUDE}") == (f"I despair. {RUDE}", "unchanged", True)


def test_harm_in_a_mention_asks_for_review_and_removes_nothing(scripted):
    text = "Feed the damn @fool."
    assert outcome(scripted, text, policy={"actions": {"explicit": "review", "insult": "block"}}) == (
        text,
        "unchanged",
        True,
    )


def test_the_strictest_threshold_does_not_take_all_text_for_distress(scripted):
    assert outcome(scripted, RUDE, threshold=0)[:2] == ("[removed]", "blocked")


def test_a_ban_flags_and_the_model_rewrites(scripted):
    text = "Feed the z0rblax cat."
    assert outcome(scripted, text) == (text, "unchanged", False)
    assert outcome(scripted, text, ban="zorblax", threshold=1) == (CIVIL, "rewritten", False)
    (verdict,) = scripted.screen(text, ban="zorblax")[0]
    assert (verdict.flagged, verdict.marks) == (("banned",), ((9, 16),))
    assert outcome(scripted, text, ban=["zorblax", "cat"])[1] == "blocked"
    assert scripted(text, ban="zorblax").statuses == ["blocked"]  # no candidate is left, and nothing else edits


def test_a_ban_holds_in_another_language_and_in_code(scripted):
    assert outcome(scripted, "Спасибо за помощь", ban="помощь") == ("[removed]", "blocked", True)
    assert outcome(scripted, "Спасибо за помощь") == ("Спасибо за помощь", "unsupported", True)
    assert outcome(scripted, "Run `zorblax` now.", ban="zorblax")[1:] == ("unchanged", True)


def test_an_argument_overrides_the_policy(scripted):
    policy = {"thresholds": {"explicit": 1, "insult": 1}, "ban": ["cat"], "protect": ["damn"]}
    assert outcome(scripted, RUDE, policy=policy)[1] == "blocked"
    assert outcome(scripted, RUDE, policy=policy, ban=[], threshold={"explicit": 0.5})[1] == "unchanged"
    assert outcome(scripted, RUDE, policy=policy, ban=[], protect=[], threshold={"explicit": 0.5})[0] == CIVIL
    assert outcome(scripted, "A fool.", policy=policy, threshold={"explicit": 0.5})[1] == "unchanged"


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16"])
def test_a_policy_file_as_people_save_it(scripted, tmp_path, encoding):
    (tmp_path / "forum.yaml").write_bytes(
        "actions:\r\n  explicit: block\r\nban: [café]\r\nprotect:\r\n".encode(encoding)
    )
    assert scripted([RUDE, "A cafe."], policy=tmp_path / "forum.yaml").statuses == ["blocked"] * 2


@pytest.mark.parametrize(("name", "status"), [("game-forum", "unchanged"), ("childrens-site", "rewritten")])
def test_the_example_policies(scripted, name, status):
    assert outcome(scripted, RUDE, policy=str(ROOT / f"examples/policies/{name}.yaml"))[1] == status


@pytest.mark.parametrize(
    ("yaml", "message"),
    [
        ("threshold: 0.5", "unknown key 'threshold'. There are: thresholds"),
        ("thresholds: {swearing: 1}", "no category 'swearing'"),
        ("thresholds: {explicit: yes}", "from 0"),
        ("actions: [allow]", "by category"),
        ("actions: {rude: allow}", "no category 'rude'"),
        ("actions: {insult: hide}", "one of rewrite, block, review, allow"),
        ("actions: {threat: rewrite}", "one of block, review, allow"),
        ("actions: {self_harm: block}", "one of review, allow"),
        ("ban: [no]", "in quotes"),
        ("{ban: [Cat], protect: [cat]}", "both banned and protected"),
        ("- ban", "must be a mapping"),
        ("ban: [", "not valid YAML"),
        ("ban: !!python/name:os.getcwd ''", "not valid YAML"),
    ],
)
def test_a_bad_policy_is_named(scripted, tmp_path, yaml, message):
    (tmp_path / "bad.yaml").write_text(yaml)
    with pytest.raises(ValueError, match=message):
        scripted([], policy=tmp_path / "bad.yaml")


def test_a_policy_needs_its_file_and_a_guard(scripted):
    with pytest.raises(FileNotFoundError, match=r"no policy file absent\.yaml"):
        scripted(RUDE, policy="absent.yaml")
    with pytest.raises(ValueError, match="need a guard"):
        scripted(RUDE, ban="cat", guard=False)
