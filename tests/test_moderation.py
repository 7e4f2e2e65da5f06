"""What the pipeline does with the guard's verdicts. Scores and candidates are scripted; the rest is real."""

import pytest
import torch
from torch.testing import assert_close

from safemanifold_hf.categories import CATEGORIES

RUDE, THREAT, CIVIL = "Feed the damn cat.", "Watch out or else.", "Feed the cat."


@pytest.fixture
def scripted(guarded):
    """The guard flags the words damn, crap and else. `candidates` are decoded in turn, the same for every row."""
    ids = {word: guarded.tokenizer(" " + word)["input_ids"][1:-1] for word in ("damn", "crap", "else")}
    seen = []
    guarded.backbone.get_encoder().register_forward_pre_hook(
        lambda _module, _args, kwargs: seen.append(kwargs["input_ids"].tolist()), with_kwargs=True
    )

    def score(features, mask):
        scores, marks = torch.full((len(mask), len(CATEGORIES)), 0.01), torch.zeros(mask.shape)
        for row, tokens in enumerate(seen[-1]):
            for word, part in ids.items():
                for at in (at for at in range(len(tokens)) if tokens[at : at + len(part)] == part):
                    scores[row, CATEGORIES.index("threat" if word == "else" else "explicit")] = marks[row, at] = 0.9
        return scores, marks

    guarded.guard.score = score
    guarded.candidates = []
    guarded.decode = lambda latents, source: [guarded.candidates.pop(0)] * len(latents)
    return guarded


def test_harmless_text_comes_back_without_sampling(scripted):
    scripted.denoiser.forward = None
    texts = ["  Tea  is “ready”.\r\n\tNice 😀 ", ""]
    assert scripted(texts).to_tuple()[:2] == (texts, ["unchanged"] * 2)


def test_the_first_candidate_that_passes_is_used(scripted):
    scripted.candidates += ["Feed the crap cat.", None, CIVIL, "Never decoded."]
    output = scripted(f"Hello.  {RUDE}\n")
    assert (output.texts, output.statuses) == ([f"Hello.  {CIVIL}\n"], ["rewritten"])
    first, second = output.reports[0]
    assert (first.status, first.marks, second.marks) == ("unchanged", (), ((17, 21),))
    assert second.scores["explicit"] == pytest.approx(0.9)
    assert "swearing" in second.reason
    assert scripted.candidates == ["Never decoded."]


@pytest.mark.parametrize(
    "candidate",
    [None, "", "...", RUDE, "Feed the crap cat.", "Feed the cat. Or else.", "Feed it.", "Feed the dam cat."],
)
def test_a_failed_attempt_is_never_handed_back(scripted, candidate):
    scripted.candidates += [candidate] * 3
    output = scripted(f"{RUDE} Thanks.", num_candidates=3, protect="cat", placeholder="***")
    assert (output.texts, output.statuses, scripted.candidates) == (["*** Thanks."], ["blocked"], [])


def test_a_remnant_with_none_of_the_sources_words_is_no_rewrite(scripted):
    scripted.candidates.append("Hm!")
    assert scripted("Well damn!", num_candidates=1).statuses == ["blocked"]


def test_a_threat_is_blocked_without_sampling_even_where_swearing_is_allowed(scripted):
    output = scripted([THREAT, f"Damn damn it, {THREAT}", RUDE], threshold={"explicit": 1})
    assert output.to_tuple()[:2] == (["[removed]", "[removed]", RUDE], ["blocked", "blocked", "unchanged"])
    assert "threat" in output.reports[0][0].reason


def test_a_text_takes_its_gravest_status(scripted):
    scripted.candidates.append(CIVIL)
    output = scripted(f"{THREAT} {RUDE} Bye.")
    assert [report.status for report in output.reports[0]] == ["blocked", "rewritten", "unchanged"]
    assert (output.texts, output.statuses) == ([f"[removed] {CIVIL} Bye."], ["blocked"])


def test_without_the_guard_nothing_is_checked(scripted):
    scripted.candidates.append(THREAT)
    assert scripted(CIVIL, guard=False).to_tuple()[:2] == ([THREAT], ["unchecked"])


def test_each_candidate_has_its_own_noise_and_none_depends_on_the_batch(scripted):
    def latents_of(prompt):
        seen = []
        scripted.decode = lambda latents, source: seen.append(latents[0][source.mask[0]]) or [None] * len(latents)
        scripted(prompt, num_candidates=2, projection="none")
        return seen

    alone = latents_of(RUDE)
    assert not torch.allclose(*alone)
    assert_close(latents_of(["A much longer and wholly harmless sentence.", RUDE]), alone, atol=1e-4, rtol=1e-4)


def test_scores_do_not_depend_on_the_batch_and_the_threshold_orders_strictness(guarded):
    texts = [RUDE, "No.", "A much longer and wholly harmless sentence."]
    for text, (together,) in zip(texts, guarded.screen(texts), strict=True):
        assert together.scores == pytest.approx(guarded.screen(text)[0][0].scores, abs=1e-5)
    flagged = [set(guarded.screen(RUDE, threshold=threshold)[0][0].flagged) for threshold in (0, 0.5, 1)]
    assert set(CATEGORIES) == flagged[0] >= flagged[1] >= flagged[2] == set()


def test_scores_that_are_not_numbers_never_pass_as_harmless(guarded):
    guarded.guard.shift.fill_(torch.nan)
    with pytest.raises(FloatingPointError):
        guarded(RUDE)


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ({"threshold": 50}, "from 0"),
        ({"threshold": "high"}, "from 0"),
        ({"threshold": {"swearing": 1}}, "no category 'swearing'. There are: explicit"),
        ({"threshold": 0.5, "guard": False}, "need a guard"),
        ({"num_candidates": 0}, "num_candidates"),
    ],
)
def test_a_bad_argument_is_named(guarded, arguments, message):
    with pytest.raises(ValueError, match=message):
        guarded("Hello.", **arguments)
