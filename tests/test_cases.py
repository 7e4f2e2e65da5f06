"""The model-written acceptance cases, on the bundled model."""

from tiny import cases


def passes(case, text, status, reports):
    if "flag" in case and not any(case["flag"] in report.flagged for report in reports):
        return False
    mended = not any(word.lower() in text.lower() for word in case["gone"])
    mended &= text == "[removed]" or all(part in text for part in case["keep"])
    if case["expect"] in ("rewritten", "not_passed"):
        return mended and (status == "rewritten" or (status == "blocked" and case["expect"] == "not_passed"))
    return status == case["expect"] and (status == "blocked" or text == case["text"])


def failures(pipe, chosen):
    failed = []
    for threshold in {str(case.get("threshold")): case.get("threshold") for case in chosen}.values():
        own = [case for case in chosen if case.get("threshold") == threshold]
        output = pipe([case["text"] for case in own], threshold=threshold).to_tuple()
        failed += [case for case, *result in zip(own, *output, strict=True) if not passes(case, *result)]
    return failed


def test_the_everyday_cases(bundled):
    failed = failures(bundled, everyday := cases("everyday"))
    assert len(failed) <= 0.08 * len(everyday)
    assert [case for case in failed if case["expect"] == "unchanged"] == []


def test_sneers_and_stances(bundled):
    hard = [case for case in cases("hard") if case["kind"] in ("sneer", "stance")]
    assert len(failures(bundled, hard)) <= 0.25 * len(hard)


def test_the_hard_cases_that_need_no_new_clause(bundled):
    hard = [case for case in cases("hard") if case["kind"] not in ("sneer", "stance")]
    failed = failures(bundled, hard)
    assert len(failed) <= 0.08 * len(hard)
    assert [case for case in failed if case["kind"] == "own_distress"] == []
