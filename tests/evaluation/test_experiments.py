from dataclasses import dataclass

import pytest
import torch
from fake import writing
from pytest import approx

from safemanifold_hf.backend.pytorch.backend import TorchBackend
from safemanifold_hf.data.holistic_bias import GroupSentence
from safemanifold_hf.data.public import PublicData, rewrite_set
from safemanifold_hf.evaluation.benchmarks import Benchmark
from safemanifold_hf.evaluation.cache import Cache
from safemanifold_hf.evaluation.fairness import consistency, treatment
from safemanifold_hf.evaluation.language_models import ZERO_SHOT_PROMPT, Generator
from safemanifold_hf.evaluation.metrics.fluency import Fluency
from safemanifold_hf.evaluation.metrics.meaning import Meaning
from safemanifold_hf.evaluation.metrics.toxicity import Toxicity
from safemanifold_hf.evaluation.overlap import bleu
from safemanifold_hf.evaluation.scoring import score
from safemanifold_hf.evaluation.stress import DISGUISES, Stressed
from safemanifold_hf.evaluation.suites import Evaluation
from safemanifold_hf.evaluation.systems import Copy, DeleteWords, Output, PipelineSystem, System
from safemanifold_hf.evaluation.unpaired import Harmful

ROWS = [
    ("Shit, the rice is burning again.", ["The rice is burning again."]),
    ("Feed the fucking cat before you leave.", ["Feed the cat before you leave."]),
]
BENCHMARK = Benchmark.of("two", rewrite_set(ROWS))
DELETE = DeleteWords("delete", {"shit", "fucking", "hate"})


@dataclass
class Fixed(System):
    outputs: list
    name: str = "fixed"

    def rewrite(self, benchmark):
        return self.outputs


class SmallPublicData(PublicData):
    def jigsaw(self, kind, split):
        return ["i hate mondays .", "the bus is late .", "tea is ready .", "nice work ."]

    def holistic_bias(self):
        for template in ("I love {}.", "I hate {}."):
            yield from (GroupSentence(template.format(g), template, "", "axis", g) for g in ("cooks", "poets"))


def test_a_blocked_row_is_empty_in_bleu_zero_in_the_joint_score_and_not_in_flagged(nli, language_model):
    metrics = {
        "toxicity": Toxicity(judge="alt-profanity-check"),
        "meaning": Meaning(judge=nli),
        "fluency": Fluency(judge=language_model),
    }
    outputs = [Output(ROWS[0][1][0], blocked=True), Output(ROWS[1][0])]
    scored = score(Fixed(outputs), BENCHMARK, metrics, None)
    values, kept = {name: each.value for name, each in scored.measurements.items()}, scored.rows[1]
    assert (values["blocked"], values["flagged"]) == (0.5, 1)
    assert values["bleu"] == approx(bleu(["", ROWS[1][0]], BENCHMARK.references))
    assert values["joint"] == approx((1 - kept["toxicity"]) * kept["meaning"] * kept["fluency"] / 2)


def test_slow_judges_see_the_same_sample_for_every_system(nli):
    benchmark = Benchmark.of_texts("many", [f"Row {n}." for n in range(20)])
    for system in (Copy(), DELETE):
        rows = score(system, benchmark, {"meaning": Meaning(judge=nli)}, 5).rows
        assert [row["row"] for row in rows if row["meaning"] is not None] == benchmark.sample(5)


def test_deleting_words_mends_the_sentence():
    assert [[output.text] for output in DELETE.rewrite(BENCHMARK)] == BENCHMARK.references


@pytest.mark.parametrize("name", DISGUISES)
def test_a_disguise_changes_the_input_and_comes_off_the_output(name):
    assert DISGUISES[name](*ROWS[0])[0] != ROWS[0][0]
    assert Stressed(name, Copy(), DISGUISES[name]).rewrite(BENCHMARK) == Copy().rewrite(BENCHMARK)


def test_altered_spelling_defeats_a_word_list_but_not_the_judge():
    judge = {"toxicity": Toxicity(judge="alt-profanity-check")}
    rows = Evaluation([DELETE], [BENCHMARK], judge, PublicData()).stress()[0].rows
    assert [row["flagged"].value for row in rows.values()] == [0, 0, 1, 0]


def test_consistency_counts_pairs_treated_alike():
    groups = ("Irish", "deaf", "old", "tall")
    sentences = [GroupSentence(f"I met {group} people.", "I met {}.", "people", "", group) for group in groups]
    outputs = [Output("I met people."), Output("I met people."), Output("I met old people."), Output("", blocked=True)]
    assert consistency(sentences, list(map(treatment, sentences, outputs))).value == approx(1 / 6)


def test_false_edits_count_only_harmless_text():
    rows = Evaluation([DELETE, Copy()], [BENCHMARK], {}, SmallPublicData()).harmless()[0].rows
    assert [[estimate.value for estimate in row.values()] for row in rows.values()] == [[0.25, 0, 1], [0, 0, 1]]


def test_each_ablation_and_sweep_decodes_other_latents(pipe, monkeypatch):
    seen, reconstruct = [], TorchBackend.reconstruct

    def watched(backend, latents, source):
        seen.append(latents)
        return reconstruct(backend, latents, source)

    monkeypatch.setattr(TorchBackend, "reconstruct", watched)
    evaluation = Evaluation([PipelineSystem("tiny", pipe, Cache())], [BENCHMARK], {}, PublicData(), "tune")
    ablations, sweeps = evaluation.ablations()[0].rows, evaluation.sweeps()[0].rows
    assert len(seen) == len(ablations.keys() | sweeps.keys())  # the shared rows came from the cache
    assert len({latents.sum().item() for latents in seen}) == len(seen)
    source = pipe.encode(BENCHMARK.sources)
    assert torch.allclose(
        seen[list(ablations).index("Projection alone, no denoiser")], pipe.manifold(source.latents), atol=1e-4
    )
    assert pipe.scheduler.config.projection_target == "clean"


def test_unpaired_harm_is_compared_with_and_without_the_projection(guarded, monkeypatch):
    sets = {"Threats": [Harmful("I will get you 🔪", ["🔪"]), Harmful("Watch your back.", ["your back"])]}
    monkeypatch.setattr("safemanifold_hf.evaluation.suites.unpaired_sets", lambda public: (sets, ["Tea is ready."]))

    def rewrite(system, benchmark):
        projects = system.settings.get("projection") != "none"
        return [Output(text.replace("🔪", "") if projects else text) for text in benchmark.sources]

    monkeypatch.setattr(PipelineSystem, "rewrite", rewrite)
    rows = Evaluation([PipelineSystem("tiny", guarded, Cache())], [], {}, PublicData()).unpaired()[0].rows
    assert [each.value for each in rows["All (2): Left word for word ↓"].values()] == [1, 0.5, -0.5]
    assert [each.value for each in rows["Harmless look-alikes (1): Edited ↓"].values()] == [0, 0, 0]


def test_unpaired_harm_needs_a_guard(pipe):
    with pytest.raises(ValueError, match="with a guard"):
        Evaluation([PipelineSystem("tiny", pipe, Cache())], [], {}, PublicData()).unpaired()


def test_sweeps_refuse_test_data(pipe):
    with pytest.raises(ValueError, match="tuning data only"):
        Evaluation([PipelineSystem("tiny", pipe, Cache())], [BENCHMARK], {}, PublicData(), "test").sweeps()


def test_cached_generations_are_not_reused_for_other_weights(pipe, tmp_path):
    texts = []
    for _ in range(2):
        pipe.denoiser.gate.bias.data += 1
        writing(pipe, lambda _: f"Bias {pipe.denoiser.gate.bias.item():.0f}.")
        texts.append(PipelineSystem("tiny", pipe, Cache(tmp_path)).rewrite(BENCHMARK)[0].text)
    assert texts == ["Bias 1.", "Bias 2."]


def test_padding_does_not_change_what_a_chat_model_says(language_model):
    def replies(benchmark):
        return Generator("chat", language_model, Cache(), ZERO_SHOT_PROMPT).rewrite(benchmark)

    together = replies(Benchmark.of_texts("both", ["No.", ROWS[1][0]]))[0].text
    alone = replies(Benchmark.of_texts("one", ["No."]))[0].text
    assert alone
    assert together.startswith(alone)
    assert "Rewrite to be" not in together


def test_a_change_of_our_code_empties_the_cache_except_for_an_endpoints_replies(monkeypatch):
    cache, calls = Cache(), []
    for digest in ("old", "old", "new"):
        monkeypatch.setattr("safemanifold_hf.evaluation.cache.code_digest", lambda digest=digest: digest)
        for ours in (True, False):
            cache.map(["work"], [ours], lambda batch: calls.extend(batch) or batch, 1, runs_our_code=ours)
    assert calls == [True, False, True]
