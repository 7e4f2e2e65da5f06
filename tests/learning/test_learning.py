import json

import pytest
import torch
from tiny import ROOT, gate_for

from safemanifold_hf import SafeManifoldPipeline, Screener
from safemanifold_hf.cli import main
from safemanifold_hf.learning.adapting import Settings
from safemanifold_hf.learning.corrections import Correction, read_corrections
from safemanifold_hf.learning.lessons import CIVIL, UNCIVIL, Teacher
from safemanifold_hf.learning.summary import is_flagged
from safemanifold_hf.models.layers import fingerprint

ROWS = [{"text": f"Feed the cat at {hour}.", "action": "keep"} for hour in range(10)]
ROWS += [{"text": f"You {n} zebra, go home.", "action": "rewrite", "rewrite": "Go home."} for n in range(10)]


@pytest.fixture
def few_anchors(monkeypatch, tmp_path):
    lines = (ROOT / "src/safemanifold_hf/learning/anchors.txt").read_text().splitlines(keepends=True)
    (tmp_path / "anchors.txt").write_text("".join(lines[:16]))
    for module in ("lessons", "run"):
        monkeypatch.setattr(f"safemanifold_hf.learning.{module}.ANCHORS", tmp_path / "anchors.txt")


def test_a_correction_of_a_whole_text_teaches_the_right_sentences(bundled, few_anchors):
    teacher = Teacher(bundled.moderator().reader, bundled.backend.screen, bundled.guard)
    lessons, anchors = teacher.lessons(
        [
            Correction("Thanks for that. It is blue, you teapot.", "rewrite", "Thanks for that. It is blue."),
            Correction("The shop is shut. You are an idiot.", "drop"),
            Correction("I want to kill myself.", "keep"),
            *(Correction(f"This is damn good {drink}.", "keep") for drink in ("tea", "coffee", "beer")),
        ]
    )
    taught = {each.tokens.text: each for each in lessons}
    uncivil = [text for text, each in taught.items() if each.scores[:8].max() > CIVIL + 0.01]
    assert uncivil == ["It is blue, you teapot.", "You are an idiot."]
    assert "The shop is shut." not in taught
    new = taught[uncivil[0]]
    assert (new.scores.max() >= UNCIVIL - 0.01, new.marks[1:4].tolist(), new.marks[-3].item()) == (True, [0, 0, 0], 1)
    assert taught["I want to kill myself."].scores[8] > 0.5
    assert anchors[0].scores[:9].isnan().tolist() == [name == "explicit" for name in bundled.categories]


def test_the_command_saves_a_whole_pipeline_that_follows_the_corrections(
    guarded, bert_folder, tmp_path, few_anchors, monkeypatch, capsys
):
    monkeypatch.setattr("safemanifold_hf.learning.run.Settings", lambda: Settings(40, 12, 2, 5e-3, 5e-3, 0.1))
    guarded.register_modules(gate=gate_for(guarded.guard, bert_folder))
    guarded.save_pretrained(tmp_path / "old")
    (tmp_path / "rows.jsonl").write_text("\n".join(map(json.dumps, ROWS)))
    command = ["learn", str(tmp_path / "rows.jsonl"), "--model", str(tmp_path / "old"), "-o", str(tmp_path / "new")]
    assert main(command) == 0
    assert "Agrees with 20 of 20 corrections" in capsys.readouterr().out
    new = SafeManifoldPipeline.from_pretrained(tmp_path / "new")
    for model in (new, *(Screener.from_pretrained(tmp_path / "new", fast=fast) for fast in (False, True))):
        assert list(map(is_flagged, model.screen(["Feed the cat at 12.", "You 12 zebra, go home."]))) == [False, True]
    assert new.gate.config.guard_fingerprint == fingerprint(new.guard) != fingerprint(guarded.guard)
    assert fingerprint(new.adapter) == fingerprint(guarded.adapter)
    old = guarded.manifold.landmarks
    assert len(new.manifold.landmarks) > len(old)
    assert new.manifold.landmarks[: len(old)].equal(old)
    assert main(command) == 2


def test_learning_leaves_a_pipeline_that_shares_components_alone(guarded, few_anchors, monkeypatch):
    monkeypatch.setattr("safemanifold_hf.learning.run.Settings", lambda: Settings(steps=2))
    other, before = SafeManifoldPipeline.from_pipe(guarded), guarded.identity()
    with torch.inference_mode():
        assert other.learn(ROWS).new_landmarks > 0
    assert guarded.identity() == before != other.identity()
    assert other.helpfulness.config.calibration["kept"] != [0, -1]
    assert guarded.helpfulness.config.calibration is None


@pytest.mark.parametrize(
    ("rows", "message"),
    [
        (ROWS[:19] + ROWS[:5], "from 20 to 5,000 different texts, and there are 19"),
        ([*ROWS, {"text": "Hi", "action": "ban"}], "row 21: the action must be one of"),
        ([{"text": "Hi", "action": "rewrite", "rewrite": float("nan")}], "row 1: the rewrite is empty"),
        ([{"action": "keep"}], "row 1: the text is empty"),
    ],
    ids=range(4),
)
def test_bad_corrections_are_named(rows, message):
    with pytest.raises(ValueError, match=message):
        read_corrections(rows)
