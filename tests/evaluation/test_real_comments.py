import json

import pytest
from sklearn.metrics import cohen_kappa_score
from tiny import ROOT

from safemanifold_hf.data.comments import read_comments
from safemanifold_hf.data.ordering import source_id
from safemanifold_hf.evaluation import real_comments
from safemanifold_hf.evaluation.cache import Cache
from safemanifold_hf.evaluation.systems import PipelineSystem

TEXTS = ["Bad  work. Fine.", "Missed. Bad luck."]
ROWS = [
    [
        {"span": [0, 10], "action": "rewrite", "edits": [[0, 3, "Poor"]], "votes": ["rewrite", "drop"]},
        {"span": [11, 16]},
    ],
    [{"span": [0, 7], "action": "block", "kinds": ["threat"], "votes": ["block", "keep"]}, {"span": [8, 17]}],
]


@pytest.fixture
def path(tmp_path):
    rows = [
        {"set": name, "id": source_id(text), "sentences": own}
        for name, text, own in zip("ab", TEXTS, ROWS, strict=True)
    ]
    (tmp_path / "labels.jsonl").write_text("\n".join(map(json.dumps, rows)))
    return tmp_path / "labels.jsonl"


def test_a_label_finds_its_text_by_hash(path):
    first = next(read_comments(path, lambda name, split: TEXTS)).sentences[0]
    assert (first.marked.text, first.marked.spans, first.rewrite) == ("Bad work.", ((0, 3),), "Poor work.")
    with pytest.raises(ValueError, match="line 2, names a comment that is not in b's train part"):
        list(read_comments(path, lambda name, split: TEXTS[:1]))


def test_the_tables_count_what_a_known_detector_flags(guarded, path):
    comments, system = list(read_comments(path, lambda name, split: TEXTS)), PipelineSystem("word", guarded, Cache())
    system.verdicts = lambda texts: [[(text.index("Bad"), text.index("Bad") + 3, {"insult": 1})] for text in texts]
    scored = real_comments.score_sentences(system, comments)
    sources, kinds, agreed = (
        {label: [cell and cell.value for cell in row.values()] for label, row in table.rows.items()}
        for table in (
            real_comments.by_source("", comments, scored, 0.5),
            real_comments.by_kind("", scored, 0.5),
            real_comments.agreement(comments),
        )
    )
    assert sources == {"all (2, 2)": [0.5, 0.5, 0.5], "a (1, 1)": [1, 0, 1], "b (1, 1)": [0, 1, 0]}
    assert (kinds["Insult (1)"], kinds["Threat (1)"]) == ([1, 1, 0], [0, 0, 0])
    assert agreed["The four actions"] == pytest.approx([0.5, cohen_kappa_score([1, 0, 3, 0], [2, 0, 0, 0])])


def test_the_labels_hold_no_text_and_no_comment_is_in_two_parts():
    files = [
        *(ROOT / "src/safemanifold_hf/data").glob("real_comments_*.jsonl"),
        *(ROOT / "train_scripts/data/comments").iterdir(),
    ]
    rows = {file.stem: list(map(json.loads, file.read_text(encoding="utf-8").splitlines())) for file in files}
    test, tune = ({row["id"] for row in rows.pop(f"real_comments_{split}")} for split in ("test", "tune"))
    train = {row["id"] for own in rows.values() for row in own}
    assert (len(test), len(tune), len(test | tune)) == (600, 400, 1000)
    assert train.isdisjoint(test | tune)
    keys = {key for own in rows.values() for row in own for sentence in row["sentences"] for key in sentence}
    assert keys == {"span", "action", "kinds", "harm", "edits"}
