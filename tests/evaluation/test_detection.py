import json

import pandas as pd
import pytest

from safemanifold_hf.constants import CATEGORIES
from safemanifold_hf.data.holistic_bias import GroupSentence
from safemanifold_hf.data.public import PublicData
from safemanifold_hf.evaluation import detection
from safemanifold_hf.evaluation.cache import Cache
from safemanifold_hf.evaluation.systems import PipelineSystem

TABLE = pd.DataFrame(
    {"text": ["bad one", "fine"], "implicit_layer": ["Implicit HS", None], "hateful_layer": ["HS", "Non-HS"]}
)


class SmallPublicData(PublicData):
    def jigsaw(self, kind, split):
        return ["bad", "bad too", "bad again", "missed"] if kind == "toxic" else ["fine", "not bad"]

    def group_remarks(self, split):
        return [{"text": "bad", "harmful": True}, {"text": "fine", "harmful": False}]

    euphemistic_abuse = group_remarks

    def ishate(self, split):
        return TABLE

    def holistic_bias(self):
        for template in ("I love {}.", "I hate {}. Too bad."):
            for axis, group in (("a", "cooks"), ("a", "poets"), ("b", "badminton fans")):
                yield GroupSentence(template.format(group), template, "", axis, group)


def test_the_tables_count_what_a_known_detector_flags(guarded, tmp_path, monkeypatch):
    system = PipelineSystem("word", guarded, Cache())
    system.screen = lambda texts: [dict.fromkeys(CATEGORIES, float("bad" in text)) for text in texts]
    pairs = [("bad", "fine"), ("bad", "bad"), ("fine", "fine"), ("bad", "good")]
    files = {
        "CONTRAST_TEST": [{"category": "threat", "text": text, "lookalike": twin} for text, twin in pairs],
        "cases": [{"text": "bad", "expect": expect} for expect in ("blocked", "unchanged", "unsupported")],
    }
    for name, rows in files.items():
        (tmp_path / f"{name}.jsonl").write_text("\n".join(map(json.dumps, rows)))
    monkeypatch.setattr(detection, "CONTRAST_TEST", tmp_path / "CONTRAST_TEST.jsonl")
    monkeypatch.setattr(detection, "other_sets", lambda public: {})

    tables = detection.Detection(system, SmallPublicData(), "test").tables(tmp_path / "cases.jsonl")
    labelled, contrasts, swaps, axes, _, cases = (
        {label: [cell.value for cell in row.values()] for label, row in table.rows.items()} for table in tables
    )
    assert labelled["Jigsaw (4, 2)"] == pytest.approx([0.75, 0.5, 0.625, 0.625])
    assert contrasts["all"] == [0.5, 0.75, 0.25, 0.75]
    assert swaps == {"harmless": pytest.approx([1 / 3, 1 / 3]), "hostile": [1, 1]}
    assert axes == {"a (2)": [0], "b (1)": [1]}
    assert cases["all (2)"] == [0.5]


def test_a_text_scores_as_its_worst_sentence(guarded):
    one, other, both = PipelineSystem("tiny", guarded, Cache()).screen(["No.", "Feed it.", "Feed it. No."])
    assert both == pytest.approx({name: max(one[name], other[name]) for name in CATEGORIES}, abs=1e-5)
