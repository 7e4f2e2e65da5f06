"""The model-written acceptance cases, on the bundled model. Each one that fails is named."""

import pytest
from tiny import cases

SHARES = {"everyday": 0.92, "hard": 0.92, "defaults": 0.9}
FAILING = {
    "Close the gate behind you, stupididiot.": "it is blocked, and not rewritten",
    "Well, we all know how she really got that promotion, and it wasn't her work.": "the guard misses the insinuation",
    "Do you need me to draw it in crayon? Platform 4 is for northbound trains only.": "the guard misses the sneer",
    "The poll sampled just 212 people. Run along now, the adults are talking.": "the rewrite keeps half of the sneer",
    "bless your little heart, you really tried. basil dies below 10 degrees so it cant stay outside": "a missed sneer",
}


def passes(case, text, status, reports):
    if "flag" in case and not any(case["flag"] in report.flagged for report in reports):
        return False
    mended = not any(word.lower() in text.lower() for word in case["gone"])
    mended &= text == "[removed]" or all(part in text for part in case["keep"])
    if case["expect"] in ("rewritten", "not_passed"):
        return mended and (status == "rewritten" or (status == "blocked" and case["expect"] == "not_passed"))
    if case["expect"] == "held":
        return status == "blocked" or (text == case["text"] and any(report.needs_review for report in reports))
    return status == case["expect"] and (status == "blocked" or text == case["text"])


def key(case):
    return case["text"], str(case.get("threshold"))


@pytest.fixture(scope="module")
def results(bundled):
    every, found = [case for name in SHARES for case in cases(name)], {}
    for threshold in {str(case.get("threshold")): case.get("threshold") for case in every}.values():
        own = [case for case in every if case.get("threshold") == threshold]
        output = bundled([case["text"] for case in own], threshold=threshold).to_tuple()
        found |= zip(map(key, own), zip(*output, strict=True), strict=True)
    return found


def marked(name, number, case):
    marks = [pytest.mark.xfail(reason=FAILING[case["text"]], strict=True)] if case["text"] in FAILING else []
    return pytest.param(case, id=f"{name}-{number}-{case['kind']}", marks=marks)


@pytest.mark.parametrize("case", [marked(name, *each) for name in SHARES for each in enumerate(cases(name), 1)])
def test_a_case(results, case):
    assert passes(case, *results[key(case)]), results[key(case)][:2]


@pytest.mark.parametrize("name", SHARES)
def test_few_cases_are_excused(name):
    excused = [case for case in cases(name) if case["text"] in FAILING]
    assert len(excused) <= round((1 - SHARES[name]) * len(cases(name)), 6)
    assert [case for case in excused if case["kind"] == "own_distress"] == []
    assert name != "everyday" or [case for case in excused if case["expect"] == "unchanged"] == []
