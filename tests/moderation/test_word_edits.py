"""The rules that a format 1 rewriter keeps."""

import pytest
import torch


@pytest.fixture(autouse=True)
def word_list(scripted):
    scripted.adapter.register_to_config(words=["hm", "it", "nice"])


def test_words_far_from_the_harm_are_held_and_never_change(scripted):
    text, seen = "The damn cat sat on the mat by the door.", []
    scripted.decode = lambda latents, source: seen.append(latents - source.latents) or ["The cat sat on the mat by it."]
    assert scripted(text).texts == ["The cat sat on the mat by the door."]
    far = torch.tensor(scripted.language_model.tokenize([text])[0].within([(text.index("mat"), len(text))]))
    assert seen[0][0, ~far].any()
    assert not seen[0][0, far].any()


def test_a_remnant_with_none_of_the_sources_words_is_no_rewrite(scripted):
    scripted.candidates.append("Hm!")
    assert scripted("Well damn!", num_candidates=1).statuses == ["blocked"]


@pytest.mark.parametrize(("word", "status"), [("nice", "rewritten"), ("dam", "blocked")])
def test_only_known_words_are_added(scripted, word, status):
    scripted.candidates.append(f"Feed the {word} cat.")
    assert scripted("Feed the damn cat.", num_candidates=1).statuses == [status]
