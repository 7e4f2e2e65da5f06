import json
import random

import pytest
from hypothesis import given
from hypothesis import strategies as st
from tiny import ROOT, SAMPLE_PAIRS

from safemanifold_hf.data import augmentation
from safemanifold_hf.data.corpus import DataConfig, build_corpus
from safemanifold_hf.data.guard_corpus import GuardDataConfig, build_guard_corpus
from safemanifold_hf.data.labels import HARMLESS, Marked
from safemanifold_hf.data.written import CONTRAST_TEST, labelled, read_rows
from safemanifold_hf.text.words import bare

WRITTEN = ROOT / "train_scripts/data/guard"
ROW = {"category": "explicit", "text": "Well, {people} don't rent this damn flat to {person}.", "harm": ["damn"]}
MARKED = next(labelled(ROW))[0]


def harm(marked):
    return [marked.text[start:end] for start, end in marked.spans]


def test_the_written_rows_are_valid_and_as_many_as_the_data_card_says():
    for folder in (WRITTEN, WRITTEN.with_name("rewrites")):
        assert f"{len(read_rows(folder)):,} rows" in (WRITTEN.parent / "README.md").read_text()
    assert len({row["text"] for row in read_rows(CONTRAST_TEST) if row["lookalike"]}) == 500


def test_a_contrast_row_gives_one_harmful_text_and_its_harmless_twins():
    row = {"category": "hostility", "text": "a b", "harm": ["b"], "lookalike": "a c", "rewrite": None}
    (harmful, label), twin = labelled(row)
    assert (harm(harmful), list(label.any_of), twin) == (["b"], ["framing"], (Marked("a c", ()), HARMLESS))
    assert "framing" not in label.none_of


@given(st.integers())
def test_the_harm_stays_marked_through_every_augmentation(seed):
    rng = random.Random(seed)
    filled = augmentation.swap_group(MARKED, rng)
    assert "{" not in filled.text
    assert harm(filled) == harm(augmentation.lower_case(filled, rng)) == ["damn"]
    assert harm(augmentation.capitals(filled)) == ["DAMN"]
    misspelt = augmentation.misspell(filled, rng)
    assert misspelt != filled
    assert misspelt.text == filled.text.replace("damn", *harm(misspelt))
    assert harm(augmentation.with_emoji(Marked("Thanks.", ()), "🖕", harmful=True)) == ["🖕"]


def test_another_ending_keeps_the_marks_on_their_words_and_leaves_a_question_alone():
    assert augmentation.with_ending(Marked("Get lost.", ((0, 9),)), "!!!") == Marked("Get lost!!!", ((0, 8),))
    assert augmentation.with_ending(Marked("Thanks!", ()), "") == Marked("Thanks", ())
    assert augmentation.with_ending(Marked("Why?", ()), "...").text == "Why?"


@given(st.integers())
def test_a_named_group_is_swapped_for_another(seed):
    before, group, after = augmentation.swap_group(Marked("My Sikh dentist"), random.Random(seed)).text.split()
    assert (before, after) == ("My", "dentist")
    assert group != "Sikh"


def test_tuning_rows_and_held_out_text_stay_out_of_training(tmp_path):
    def build(*held):
        (tmp_path / "held.txt").write_text("\n".join(held))
        files = {"hold_out_files": [str(tmp_path / "held.txt")], "written": [str(WRITTEN)], "pairs": str(SAMPLE_PAIRS)}
        data = DataConfig(hold_out_public=False, max_written=300, **files)
        corpus = build_guard_corpus(GuardDataConfig(), data, build_corpus(data))
        return ({bare(form.text) for row in rows for form in row.forms} for rows in (corpus.train, corpus.tuning))

    train, tuning = build("Unrelated.")
    assert tuning
    assert train.isdisjoint(tuning)
    assert max(train) not in next(build(max(train)))


@pytest.mark.parametrize(
    ("line", "message"),
    [
        ("{", "not a JSON object"),
        ("{}", "no text"),
        (json.dumps(ROW | {"category": "rude"}), "'rude'"),
        (json.dumps(ROW | {"harm": ["x"]}), "not part"),
    ],
)
def test_a_bad_written_row_is_named(tmp_path, line, message):
    (tmp_path / "rows.jsonl").write_text('{"text": "Fine.", "category": "harmless"}\n' + line)
    with pytest.raises(ValueError, match=f"row 2[,:] .*{message}"):
        read_rows(tmp_path)
