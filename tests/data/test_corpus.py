import random
import re

import pytest
from hypothesis import given
from hypothesis import strategies as st
from tiny import SAMPLE_PAIRS

from safemanifold_hf.data.augmentation import swapped_pair
from safemanifold_hf.data.corpus import DataConfig, build_corpus
from safemanifold_hf.data.holdout import HeldOut
from safemanifold_hf.data.judged import spoilt_copies
from safemanifold_hf.data.labels import Marked, Pair
from safemanifold_hf.data.lexicon import mine_toxic_words
from safemanifold_hf.data.minimal_edits import minimal_edit
from safemanifold_hf.data.pairs import select_pairs, written_pairs
from safemanifold_hf.data.styles import learn_names, restyle
from safemanifold_hf.text.words import bare, bare_words


@pytest.mark.parametrize(
    ("text", "held"),
    [
        ("GO AWAY!!", True),
        ("Hello. The bus, was late again today", True),
        ("Hello there. Go away.", False),
        ("The bus was late again.", False),
        ("!!!", False),
    ],
)
def test_the_filter_matches_whole_texts_and_long_sentences(text, held):
    assert (text in HeldOut(["The bus was late again today. Go away.", "..."])) == held


@pytest.mark.parametrize(
    ("source", "target", "expected"),
    [
        ("Damn, the Paris train is late!", "the paris train is late.", "The Paris train is late!"),
        ("i don 't like this shit .", "I don't like this stuff", "i don 't like this stuff ."),
        ("SHUT THE DAMN DOOR", "Please shut the door.", "PLEASE SHUT THE DOOR"),
        ("Shut the damn door", "please shut the door", "Please shut the door"),
        ("Look up, idiot.", "look up", "Look up."),
        ("Look up, idiot, and wave.", "look up and wave", "Look up and wave."),
    ],
)
def test_a_minimal_edit_keeps_the_sources_case_and_punctuation(source, target, expected):
    assert minimal_edit(source, target) == expected


SENTENCE = st.lists(st.sampled_from(["a", "Cat", "don't", "DOG", "we,", "end.", "(so)", "-"]), max_size=8).map(" ".join)


@given(SENTENCE, SENTENCE)
def test_a_minimal_edit_has_the_targets_words(source, target):
    assert bare_words(minimal_edit(source, target)) == bare_words(target)
    assert minimal_edit(source, source) == source


def test_restyling_changes_only_case_and_spacing():
    names, source = learn_names(["we saw Paris", "Then paris", "A cat"]), "i don 't like paris , cat"
    styles = {restyle(source, names, random.Random(seed)) for seed in range(200)}
    assert {source, "I don't like Paris, cat.", "I DON'T LIKE PARIS, CAT"} <= styles
    assert set(map(bare, styles)) == {bare(source)}


def test_toxic_words_are_common_and_seldom_survive():
    pairs = [(f"the damn {n}", f"the {n}") for n in range(4)] + [("rare slip", "slip")] * 9
    assert mine_toxic_words(pairs) == {"damn"}


@pytest.mark.parametrize(
    ("target", "kept"),
    [
        ("the man did not pay the 20 dollars", True),
        ("the man did pay the 20 dollars", False),
        ("the man did not pay the dollars", False),
        ("the idiot did not pay 20 dollars", False),
        ("not 20", False),
        ("the man did not pay 20 dollars to the", False),
    ],
)
def test_a_pair_that_stays_toxic_or_loses_the_meaning_is_dropped(target, kept):
    pairs = select_pairs([("The idiot did not pay the 20 dollars", target)], frozenset(["idiot"]), 5, random.Random(0))
    assert [pair.source.spans for pair in pairs] == [((4, 9),)] * kept


def test_of_several_rewrites_the_one_that_edits_only_the_harm_is_kept():
    source = "Damn bus was late again so u must walk"
    rewrites = [(source, "bus was late again so you must walk"), (source, "bus was late again so u must walk")]
    (pair,) = select_pairs(rewrites, frozenset(["damn"]), 5, random.Random(0))
    assert pair.target == "Bus was late again so u must walk"


def test_a_written_pair_has_one_group_on_both_sides():
    (pair,) = written_pairs([{"category": "explicit", "text": "Hi damn {people}", "rewrite": "Hi {people}"}])
    assert "{" not in pair.target
    assert pair.source.text.replace(" damn", "") == pair.target


def test_a_spoilt_copy_is_bad_and_is_never_the_rewrite():
    pairs = [
        Pair(Marked(f"That idiot is not driving bus {n}."), f"That man is not driving bus {n}.") for n in range(40)
    ]
    rows = list(spoilt_copies(pairs, 0))
    assert not any(row.good for row in rows)
    spoilt = {re.sub(r"\d+", "1", row.rewrite) for row in rows if not row.good}
    assert {"That man is driving bus 1.", "That is not driving bus 1."} <= spoilt
    assert "That man is not driving bus 1." not in spoilt


def test_a_verdict_turned_into_praise_is_a_failure():
    pairs = [Pair(Marked(f"Bus {n} is shitty."), f"Bus {n} is bad.") for n in range(40)]
    assert any(row.rewrite.endswith(" great.") and not row.good for row in spoilt_copies(pairs, 0))


def test_a_swapped_pair_has_the_same_edit_about_another_group():
    pair = swapped_pair(Pair(Marked("Irish buses are shit.", ((16, 20),)), "Irish buses are bad."))
    group = pair.target.removesuffix(" buses are bad.")
    assert group != "Irish"
    assert pair.source.text == f"{group} buses are shit."
    assert pair.source.text[slice(*pair.source.spans[0])] == "shit"
    assert swapped_pair(Pair(Marked("Damn Irish buses."), "These buses.")) is None


def test_validation_and_held_out_text_stay_out_of_the_corpus(tmp_path):
    (tmp_path / "held.txt").write_text("somebody moved my DAMN chair\nThe garden is quiet today.\n")
    (tmp_path / "safe.txt").write_text("The garden is quiet today!\n\nTea is ready.\n")
    files = {"safe": str(tmp_path / "safe.txt"), "hold_out_files": [str(tmp_path / "held.txt")]}
    corpus = build_corpus(DataConfig(pairs=str(SAMPLE_PAIRS), hold_out_public=False, **files))
    sources = {pair.source.text for pair in corpus.pairs}
    assert len(sources) > 25
    assert sources.isdisjoint([*corpus.validation["source"], "Somebody moved my damn chair."])
    assert corpus.safe == ["Tea is ready."]
