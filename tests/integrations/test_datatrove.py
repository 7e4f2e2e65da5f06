import copy
import gzip
import json
import pickle
import weakref

import pyarrow.parquet as pq
import pytest
from datatrove.data import Document
from datatrove.executor import LocalPipelineExecutor
from datatrove.pipeline.readers import JsonlReader
from datatrove.pipeline.writers import JsonlWriter, ParquetWriter
from hypothesis import given, settings
from hypothesis import strategies as st

from safemanifold_hf import SafeManifoldPipeline
from safemanifold_hf.errors import MAX_TEXT_CHARACTERS
from safemanifold_hf.integrations.datatrove import SafeManifoldFilter, SafeManifoldRewriter
from safemanifold_hf.rewriter import Rewriter
from safemanifold_hf.text.documents import pieces

TEXTS = [
    "Das ist ein sehr schönes Haus am See.",
    "Thanks!",
    "Read the damn manual.",
    "I will hunt you down and hurt you.",
]


@pytest.fixture
def loads(bundled, rewriter, monkeypatch):
    loads = []
    monkeypatch.setattr(SafeManifoldPipeline, "from_pretrained", lambda *_, **__: loads.append(1) or bundled)
    monkeypatch.setattr(Rewriter, "from_pretrained", lambda *_, **__: loads.append(1) or rewriter)
    return loads


def test_both_steps_in_an_executor(loads, tmp_path):
    (tmp_path / "in").mkdir()
    for shard in range(2):
        lines = (json.dumps({"id": f"{shard}/{n}", "text": text, "site": "a"}) for n, text in enumerate(TEXTS))
        (tmp_path / f"in/{shard}.jsonl.gz").write_bytes(gzip.compress("\n".join(lines).encode()))
    steps = [
        JsonlReader(str(tmp_path / "in")),
        SafeManifoldFilter(threshold={"explicit": 1}, exclusion_writer=JsonlWriter(str(tmp_path / "dropped"))),
        SafeManifoldRewriter(batch_size=2),
        ParquetWriter(str(tmp_path / "out")),
    ]
    _, filtering, rewriting, _ = LocalPipelineExecutor(steps, 2, 1, str(tmp_path / "logs")).run().stats
    rows = pq.read_table(tmp_path / "out").to_pylist()
    assert [row["text"] for row in rows] == [*TEXTS[:2], "Read the manual."] * 2
    foreign, _, rude = (row["metadata"]["safemanifold"] for row in rows[:3])
    assert (foreign["status"], foreign["needs_review"], rude["status"]) == ("unsupported", True, "rewritten")
    assert min(rude["confidence"], rude["scores"]["explicit"]) > 0.5
    assert (filtering["dropped_flagged"].total, rewriting["rewritten"].total, len(loads)) == (2, 2, 2)
    assert TEXTS[3] in gzip.decompress((tmp_path / "dropped/00000.jsonl.gz").read_bytes()).decode()


def test_the_filter_drops_by_the_share_of_flagged_text_and_never_for_distress():
    long = f"{'The shop shuts at six and opens at nine. ' * 10}Read the damn manual."
    documents = [Document(text, "a") for text in (long, TEXTS[2], "I want to kill myself. I am so fucking stupid.")]
    step = SafeManifoldFilter()
    assert step.filter_batch(documents) == [True, (False, "flagged"), True]
    assert [each.metadata["safemanifold"]["urgent"] for each in documents] == [False, False, True]
    step.max_flagged_share = 0
    assert step.filter_batch(documents) == [(False, "flagged"), (False, "flagged"), True]


def test_a_long_document_goes_through_in_pieces_and_a_used_step_is_still_small(loads):
    padding, step = f"{'The shop shuts at six and opens at nine.':<400}\n\n" * 300, SafeManifoldRewriter()
    documents = [Document(f"{padding}Read the damn manual.\n{padding}", "book"), Document(" ", "blank")]
    assert [each.text for each in step.run(documents)] == [f"{padding}Read the manual.\n{padding}", " "]
    assert [each.metadata["safemanifold"]["status"] for each in documents] == ["rewritten", "skipped"]
    assert len(pickle.dumps(copy.deepcopy(step))) < 10_000


@pytest.mark.parametrize("kind", [SafeManifoldFilter, SafeManifoldRewriter])
def test_a_step_lets_go_of_its_model_when_its_task_ends(loads, kind):
    step = kind()
    documents = step([Document("Thanks!", "a")])
    assert next(documents).text == "Thanks!"
    worker = weakref.ref(step.worker)
    assert (list(documents), worker()) == ([], None)


@given(
    st.lists(
        st.sampled_from(["Hi there. " * 3000, "a" * 70_000, "\n\n", "\n```\ncode\n\n" + "x\n\n" * 9000 + "```\n"]),
        max_size=9,
    )
)
@settings(max_examples=12)
def test_pieces_join_to_the_text_and_leave_code_whole(parts):
    cut = list(pieces("".join(parts)))
    assert "".join(cut) == "".join(parts)
    assert all(len(each) <= MAX_TEXT_CHARACTERS and each.count("```") % 2 == 0 for each in cut)
