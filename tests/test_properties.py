"""Invariants of the whole pipeline."""

from concurrent.futures import ThreadPoolExecutor

import pytest
import tiny
import torch
from datasets import Dataset
from fake import writing
from hypothesis import given, settings
from hypothesis import strategies as st

from safemanifold_hf.text.edits import apply_edits

ANY_TEXT = st.text(st.characters(), max_size=30) | st.text('aB .?,*_`"\n\r😀é\u200b\ud800\0@1', max_size=30)
ANY_TEXT |= st.lists(st.sampled_from([*"a .>|#&~[]", "<b>", "</b>", "<p>", "&lt;", "](c)", '["', '"]', "cat"])).map(
    "".join
)
PROTECTED = ["https://example.com/a_b?damn=1", "sam@example.com", "@damn_it", "`rm -rf shit`", "1,204.50", "Hell Creek"]
PHRASES = [
    "The damn bus",
    "is fucking late",
    "for you idiots,",
    "so see",
    "**today**.",
    "😭",
    "OK?\r\n",
    "- Thanks  a lot!",
]
POSTS = st.lists(st.sampled_from(PROTECTED + 2 * PHRASES), min_size=1, max_size=7).map(" ".join)
TEXTS = [case["text"] for case in tiny.cases("everyday") if len(case["text"]) < 100][30:90:2]


def test_no_string_crashes_it_and_the_edits_give_the_output(backbone_folder):
    pipe = tiny.pipeline(backbone_folder, guard=True)
    pipe.guard.register_to_config(threshold=1)  # or its random scores would be threats, which are never sampled

    @given(ANY_TEXT, ANY_TEXT, st.booleans())
    @settings(max_examples=300)
    def check(text, decoded, guard):
        writing(pipe, lambda _: decoded)
        settings = {"threshold": {"explicit": 0}, "num_candidates": 1} if guard else {"guard": False}
        output = pipe(text, num_inference_steps=1, **settings)
        assert apply_edits(text, [edit for report in output.reports[0] for edit in report.edits]) == output.texts[0]

    check()


@given(POSTS)
@settings(max_examples=25)
def test_protected_spans_survive_and_unedited_sentences_are_untouched(bundled, text):
    output = bundled(text, protect="hell creek")
    for report in output.reports[0]:
        before = text[report.start : report.end]
        after = apply_edits(text[: report.end], report.edits)[report.start :]
        assert (before == after) == (report.status in ("unchanged", "unsupported"))
        if report.status != "blocked":
            assert [after.count(part) for part in PROTECTED] == [before.count(part) for part in PROTECTED]


@pytest.mark.parametrize("int8", [True, False])
def test_the_result_depends_on_neither_batch_nor_order(bundled, monkeypatch, int8):
    monkeypatch.setattr(bundled, "int8", int8)
    texts = TEXTS[::2]
    together, backwards = bundled(texts), bundled(texts[::-1], batch_size=3)
    assert backwards.texts[::-1] == together.texts
    assert backwards.confidences[::-1] == pytest.approx(together.confidences, abs=1e-4)
    assert [bundled(text).texts[0] for text in texts[5:10]] == together.texts[5:10]


def test_threads_and_dataset_map_give_the_same_results(bundled):
    texts = TEXTS[6:14]
    expected = bundled(texts).texts
    with ThreadPoolExecutor(4) as pool:
        assert [output.texts[0] for output in pool.map(bundled, texts)] == expected
    data = Dataset.from_dict({"text": texts})
    mapped = data.map(lambda batch: {"civil": bundled(batch["text"]).texts}, batched=True, new_fingerprint="civil")
    assert mapped["civil"] == expected


@pytest.mark.skipif(not torch.cuda.is_available(), reason="needs a GPU")
@pytest.mark.parametrize("dtype", [torch.float32, torch.float16])
def test_cuda_gives_what_the_cpu_gives(guarded, dtype):
    expected = guarded.screen("Feed the damn cat.")[0][0].scores
    guarded.guard.register_to_config(threshold=1)
    guarded.to("cuda", dtype)
    (report,) = guarded("Feed the damn cat.", threshold={"explicit": 0}).reports[0]
    assert report.scores == pytest.approx(expected, abs=0.02)


def test_a_run_on_is_handled_in_pieces_and_english_abuse_is_not_hidden_by_foreign_padding(bundled):
    padding = "we walked to the shop and then we had some tea and it rained " * 12
    before = "later my sister rang about the garden so I promised to bring over a spade and two bags of compost "
    after = " which meant a long wait outside the library with nothing to read until the driver turned up at last"
    run_on = f"{padding}{before * 2}but the fucking bus was late{after}, {padding}"
    (text,), (status,), (reports,) = bundled(run_on).to_tuple()
    assert (text, status, len(reports) > 2) == (run_on.replace("fucking ", ""), "rewritten", True)
    looping = bundled(f"{padding}and the fucking bus was late {padding}")  # the decoder can lose its place in a loop
    assert looping.texts == [f"{padding}and the bus was late {padding}"] or looping.needs_review == [True]
    assert bundled("fuck you 谢谢你的帮助谢谢你的帮助").statuses[0] in ("rewritten", "blocked")
