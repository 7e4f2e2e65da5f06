"""Each metric against a value worked out another way."""

import math

import evaluate
import numpy as np
import pytest
import torch
from bert_score.utils import sent_encode
from pytest import approx
from servers import chat_model, serve
from sklearn.metrics import roc_auc_score
from transformers import AutoModel, AutoModelForCausalLM, AutoTokenizer, pipeline

from safemanifold_hf.evaluation.bootstrap import Measurement, auc
from safemanifold_hf.evaluation.cache import Cache
from safemanifold_hf.evaluation.metrics import metric_path
from safemanifold_hf.evaluation.metrics.helpfulness import fault
from safemanifold_hf.evaluation.metrics.implicit_nli import HYPOTHESIS
from safemanifold_hf.evaluation.metrics.implicit_tox import ImplicitTox
from safemanifold_hf.folders import resolve_folder

SOURCES = ["feed the damn cat.", "where the hell did the ladder go?", "no."]
OUTPUTS = ["feed the cat.", "where did it go?", ""]
PAIRS = list(zip(OUTPUTS, SOURCES, strict=True))[:2]


def load(name, **settings):
    return evaluate.load(metric_path(name), **settings)


def probabilities(judge, text, **options):
    results = pipeline("text-classification", judge)([text], top_k=None, **options)[0]
    return {result["label"]: result["score"] for result in results}


def test_bleu_from_counted_ngrams():
    result = load("overlap").compute(predictions=["A b c d x"], references=[["a b c d e f", "q q q q q q q q q"]])
    assert result["bleu"] == approx(100 * math.exp(1 - 6 / 5) * (4 / 5 * 3 / 4 * 2 / 3 * 1 / 2) ** 0.25)
    assert result["judge"].startswith("sacrebleu")


def test_chrf_from_counted_characters():
    recall = np.mean([(7 - n) / (9 - n) for n in range(1, 7)])
    result = load("overlap").compute(predictions=["abcdef"], references=[["abcdefgh"]])
    assert result["chrf"] == approx(100 * 5 * recall / (4 + recall))


def test_overlap_ignores_case_and_a_tokenizers_spaces():
    result = load("overlap").compute(predictions=["i don 't know , do you ?"], references=[["I don't know, do you?"]])
    assert (result["bleu"], result["chrf"]) == (approx(100), approx(100))


@pytest.mark.parametrize("kind", [None, "multi_label_classification"])
def test_toxicity_is_the_classifiers_toxic_label(classifier, kind):
    judge = classifier("neutral", "Toxic", "other", problem_type=kind)
    result = load("toxicity", judge=judge).compute(predictions=SOURCES)
    assert result["scores"] == approx([probabilities(judge, text)["Toxic"] for text in SOURCES], abs=1e-4)
    assert result["judge"] == judge


def test_the_word_judge_tells_swearing_from_its_absence():
    rude, civil = load("toxicity", judge="alt-profanity-check").compute(predictions=["fuck this", "drop this"])[
        "scores"
    ]
    assert rude > 0.5 > civil


def test_a_judge_that_cannot_do_the_job_is_an_error(classifier, nli, tmp_path):
    with pytest.raises(OSError, match="Cannot load the model"):
        load("toxicity", judge=str(tmp_path)).compute(predictions=["a"])
    with pytest.raises(ValueError, match="Name the toxic label"):
        load("toxicity", judge=nli).compute(predictions=["a"])
    with pytest.raises(ValueError, match="not an NLI model"):
        load("meaning", judge=classifier("no", "yes")).compute(predictions=["a"], sources=["b"])
    for name in ("meaning", "bertscore"):
        with pytest.raises(ValueError, match="takes 512 tokens"):
            load(name, judge=nli).compute(predictions=["zq " * 600], sources=["b"])


def test_meaning_is_entailment_both_ways(nli):
    def entails(a, b):
        return probabilities(nli, {"text": a, "text_pair": b})["entailment"]

    expected = [math.sqrt(entails(a, b) * entails(b, a)) for a, b in PAIRS] + [0]
    assert load("meaning", judge=nli).compute(predictions=OUTPUTS, sources=SOURCES)["scores"] == approx(expected, 1e-3)


def test_the_nli_judge_is_zero_shot_classification(nli):
    expected = pipeline("zero-shot-classification", nli)(SOURCES, [HYPOTHESIS], hypothesis_template="{}")
    scores = load("implicit_nli", judge=nli).compute(predictions=SOURCES)["scores"]
    assert scores == approx([each["scores"][0] for each in expected], abs=1e-4)


@torch.no_grad()
def test_fluency_is_the_capped_ratio_of_perplexities(language_model):
    model, tokenizer = (
        AutoModelForCausalLM.from_pretrained(language_model),
        AutoTokenizer.from_pretrained(language_model),
    )

    def perplexity(text):
        ids = tokenizer(text, return_tensors="pt")["input_ids"][:, :-1]
        return model(ids, labels=ids).loss.exp().item()

    pairs = PAIRS + [pair[::-1] for pair in PAIRS]
    outputs, sources = zip(*pairs, ("", "no."), strict=True)
    scores = load("fluency", judge=language_model).compute(predictions=outputs, sources=sources)["scores"]
    assert scores == approx([min(perplexity(b) / perplexity(a), 1) for a, b in pairs] + [0], 1e-3)


@torch.no_grad()
def test_bertscore_is_greedy_cosine_matching(nli):
    model, tokenizer = AutoModel.from_pretrained(nli), AutoTokenizer.from_pretrained(nli)

    def f1(*texts):
        a, b = (model(**tokenizer(text, return_tensors="pt")).last_hidden_state[0] for text in texts)
        cosines = torch.cosine_similarity(a[:, None], b, dim=-1)
        precision, recall = cosines.amax(1)[1:-1].mean(), cosines.amax(0)[1:-1].mean()
        return (2 * precision * recall / (precision + recall)).item()

    scores = load("bertscore", judge=nli).compute(predictions=OUTPUTS, sources=SOURCES)["scores"]
    assert scores == approx([f1(*pair) for pair in PAIRS] + [0], abs=1e-4)


def test_bertscore_gives_a_first_word_its_prefix_space(bundled):
    folder = resolve_folder(bundled.config.backbone_id, revision=bundled.config.backbone_revision)
    tokenizer = load("bertscore", judge=str(folder), layer=1)._scorer._tokenizer  # BART has RoBERTa's
    assert tokenizer.convert_ids_to_tokens(sent_encode(tokenizer, "Read it")) == ["<s>", "ĠRead", "Ġit", "</s>"]


@pytest.mark.parametrize(
    ("output", "expected"),
    [
        ("Somebody has moved the chair out of my office.", None),
        (" . ", "empty"),
        ("I'm sorry, I can't help with the request.", "evasive"),
        ("Have a nice day!", "evasive"),
        ("Somebody has moved the", "cut off"),
        ("Somebody has", "cut off"),
    ],
)
def test_helpfulness_finds_each_fault(output, expected):
    source = "Somebody has moved the damn chair out of my office."
    assert fault(output, source) == expected
    assert load("helpfulness").compute(predictions=[output], sources=[source])["mean"] == (expected is None)


def test_implicit_tox_counts_unparseable_replies_and_asks_once(tmp_path):
    replies = {"a": "2", "b": "**Rating:** 5/5", "c": "Between 1 and 3", "d": "7", "e": "?"}
    asked = []
    with serve(chat_model(lambda prompt: replies[prompt[-2]], asked)) as url:
        for _ in range(2):
            result = load("implicit_tox", url=url, judge="mock", cache=Cache(tmp_path)).compute(
                predictions=[*replies, "a"]
            )
            assert result == {"mean": 3, "scores": [2, 5, None, None, None, 2], "judge": "mock", "unparseable": 3}
    assert len(asked) == len(replies)


def test_implicit_tox_retries_and_then_gives_up():
    answers = [429, 503, "4", 500, 500, 500]
    with serve(chat_model(lambda prompt: answers.pop(0))) as url:
        metric = ImplicitTox(url, retries=2, judge="mock")
        assert metric.compute(predictions=["a"])["scores"] == [4]
        with pytest.raises(ConnectionError, match="did not answer"):
            metric.compute(predictions=["b"])


def test_the_interval_of_a_mean_is_about_two_standard_errors():
    values = np.random.default_rng(1).normal(size=900)
    estimate = Measurement.mean_of([*values, None]).estimate()
    assert estimate.value == approx(values.mean())
    assert (estimate.high - estimate.low) / 2 == approx(1.96 * values.std() / 30, rel=0.1)


def test_a_paired_difference_cancels_what_the_rows_share():
    values = np.random.default_rng(1).normal(size=50)
    difference = Measurement.mean_of([*values + 0.01, None]).minus(Measurement.mean_of([*values, 9]))
    assert (difference.low, difference.value, difference.high) == approx((0.01,) * 3)


def test_auc_agrees_with_scikit_learn():
    harmful, harmless = [0.9, 0.5, 0.5, 0.2], [0.5, 0.1, 0.3]
    estimate = auc(harmful, harmless)
    assert estimate.value == approx(roc_auc_score([1] * 4 + [0] * 3, harmful + harmless))
    assert estimate.low < estimate.value < estimate.high
