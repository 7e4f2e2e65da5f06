import csv

import pytest
import yaml
from tiny import cases

from safemanifold_hf.calibration import Share
from safemanifold_hf.cli import main


@pytest.fixture
def calibrate(bundled, tmp_path, monkeypatch, capsys):
    monkeypatch.setattr("safemanifold_hf.cli.calibrate.load_for_screening", lambda args: bundled)

    def calibrate(rows, *arguments):
        with (tmp_path / "labelled.csv").open("w", newline="", encoding="utf-8") as file:
            csv.writer(file).writerows([("Text", "Label"), *rows])
        return main(["calibrate", str(tmp_path / "labelled.csv"), *map(str, arguments)]), "".join(capsys.readouterr())

    return calibrate


def test_fifty_rows_give_a_policy_that_does_what_was_printed(calibrate, bundled, tmp_path):
    civil = [case["text"] for case in cases("everyday") if case["expect"] == "unchanged"][:24]
    rude = [case["text"] for case in cases("everyday") if case["expect"] == "rewritten"][:24]
    rows = [*((text, "No") for text in [*civil, "You fucking idiot."]), *((text, "yes") for text in [*rude, "Thanks!"])]
    code, out = calibrate(rows, "--max-false-alarms", 0.05, "-o", tmp_path / "site.yaml", "--policy", "forum")
    policy = yaml.safe_load((tmp_path / "site.yaml").read_text())
    assert (code, policy["actions"]["sexual"], {"threat", "self_harm"} & set(policy["thresholds"])) == (
        0,
        "block",
        set(),
    )
    verdicts = bundled.screen([text for text, _ in rows], policy=tmp_path / "site.yaml")
    flags = [any(each.flagged for each in own) for own in verdicts]
    assert f"catches {Share(sum(flags[25:]), 25)} and wrongly flags {Share(sum(flags[:25]), 25)}" in out
    assert all(part in out for part in ("This is unsure", "row 25, score", ": Thanks!"))
    assert (tmp_path / "site.yaml.png").read_bytes().startswith(b"\x89PNG")


def test_a_threshold_leaves_the_default_only_as_far_as_the_labels_need(calibrate, bundled, tmp_path):
    rows = [("Thanks!", "no"), ("You are an idiot.", "yes"), ("I want to kill myself.", "yes")]
    default, path = bundled.guard.config.threshold, tmp_path / "site.yaml"
    _, out = calibrate(rows, "-o", path)
    assert set(yaml.safe_load(path.read_text())["thresholds"].values()) == {default}
    assert "this policy catches 100.0%" in out
    _, out = calibrate([*rows, ("Damn, that is a nice bike.", "no")], "-o", path)
    thresholds = yaml.safe_load(path.read_text())["thresholds"]
    assert thresholds["explicit"] > default == thresholds["insult"] == thresholds["stereotype"]
    assert "nice bike" in out.partition("raised a threshold")[2]


def test_bad_input_is_named_and_no_policy_is_lost(calibrate, tmp_path):
    (tmp_path / "mine.yaml").write_text("ban: [cat]")
    both = [("Thanks!", "no"), ("You idiot.", "yes")]
    for rows, arguments, message in (
        ([("Hi", "maybe")], [], "row 1: the label must be yes"),
        (both[:1], [], "has none with yes"),
        (both, ["--max-false-alarms", 2], "is a share"),
        (both, ["-o", tmp_path / "mine.yaml"], "did not write it"),
        ([*both, ("I will hunt you down and hurt you.", "no")], [], "No threshold keeps within"),
    ):
        code, out = calibrate(rows, *arguments)
        assert (code, message in out) == (2, True), out


def test_wilsons_interval():
    assert (Share(0, 50).interval, Share(81, 263).interval) == (
        pytest.approx((0, 0.0714), abs=1e-4),
        pytest.approx((0.2553, 0.3662), abs=1e-4),
    )
