import pytest
import torch
from fake import writing
from tiny import pipeline, sampled
from torch.testing import assert_close

from safemanifold_hf.presets import PAPER

TEXTS = ["No.", "Feed the damn cat.", "Where the hell did you leave the ladder and the keys last night?"]


@pytest.mark.parametrize("sampler", ["deterministic", "ancestral"])
def test_a_batch_equals_its_single_items(pipe, sampler):
    pipe.scheduler = pipe.scheduler.from_config(pipe.scheduler.config, sampler=sampler)
    singles = [sampled(pipe, text)[0] for text in TEXTS]
    assert_close(sampled(pipe, TEXTS[::-1]), singles, atol=1e-4, rtol=1e-4)


def test_a_generator_decides_the_noise(pipe):
    def run(seed, **arguments):
        return sampled(pipe, TEXTS, generator=torch.Generator().manual_seed(seed), projection="none", **arguments)

    assert_close(run(1), run(1, batch_size=1), atol=1e-4, rtol=1e-4)
    assert not torch.allclose(run(1)[0], run(2)[0])


def test_strength_zero_is_no_projection_and_each_projection_differs(pipe):
    none, manifold, random = (sampled(pipe, TEXTS[1], projection=name)[0] for name in ("none", "manifold", "random"))
    assert torch.equal(sampled(pipe, TEXTS[1], projection_strength=0)[0], none)
    assert not any(torch.allclose(*pair) for pair in [(none, manifold), (none, random), (manifold, random)])
    assert not sampled(pipe, TEXTS[1], projection=torch.zeros_like)[0].any()


def test_a_single_string_gives_lists_and_blank_text_comes_back(pipe):
    assert pipe("").to_tuple() == ([""], ["unchecked"], [[]])
    assert pipe([" \r\n\t"]).texts == [" \r\n\t"]
    assert pipe([]).texts == []


def test_an_unfinished_or_unprotected_rewrite_is_never_used(pipe):
    writing(pipe, lambda text: "Feed the good cat." if "cat" in text else None)
    output = pipe(TEXTS[:2], protect="DAMN")
    assert output.texts == TEXTS[:2]
    assert "did not finish" in output.reports[0][0].reason
    assert "protected span" in output.reports[1][0].reason


@pytest.mark.parametrize("prompt", [None, 3, b"text", {"text": "a"}, ["fine", None], [["nested"]]])
def test_the_wrong_type_is_named(pipe, prompt):
    with pytest.raises(TypeError, match=r"prompt.* must be a string"):
        pipe(prompt)


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ({"prompt": ["Fine.", "word " * 20_001]}, "Text 2 has 100,005 characters, and the limit is 100,000"),
        ({"num_inference_steps": 0}, "num_inference_steps"),
        ({"num_inference_steps": 1001}, "num_inference_steps"),
        ({"guidance_scale": float("nan")}, "guidance_scale"),
        ({"projection": "nearest"}, "projection must be"),
        ({"projection": lambda latents: latents[0]}, "latents' shape"),
        ({"projection_strength": 1.5}, "projection_strength"),
        ({"projection_interval": 0}, "projection_interval"),
        ({"batch_size": 0}, "batch_size"),
        ({"threshold": 0.5}, "needs? a guard"),
        ({"generator": [torch.Generator()] * 2}, "2 generators for 1 texts"),
        ({"callback_on_step_end_tensor_inputs": ["noise"]}, "noise"),
    ],
)
def test_a_bad_argument_is_named(pipe, arguments, message):
    with pytest.raises(ValueError, match=message):
        pipe(**{"prompt": "Hello."} | arguments)


def test_a_manifold_of_another_gppnet_is_refused(pipe, backbone_folder):
    other = pipeline(backbone_folder, seed=1).manifold
    with pytest.raises(ValueError, match="was fitted to GPPNet"):
        type(pipe)(**pipe.components | {"manifold": other})
    pipe.manifold = other
    with pytest.raises(ValueError, match="was fitted to GPPNet"):
        pipe("Hello.")


def test_the_paper_preset_is_its_recipe_by_name_and_leaves_the_pipeline_alone(guarded, capsys):
    text, config, steps = "Feed the damn cat.", dict(guarded.scheduler.config), []
    output = guarded(text, preset="paper", callback_on_step_end=lambda _, step, *rest: steps.append(step) or {})
    assert (output.statuses, len(steps), "Denoising" in capsys.readouterr().err) == (["unchecked"], 1000, True)
    (named,) = sampled(guarded, text, preset="paper", num_inference_steps=10)
    assert dict(guarded.scheduler.config) == config
    guarded.scheduler = guarded.scheduler.from_config(config, sampler="ancestral", projection_target="noisy")
    (spelled_out,) = sampled(guarded, text, **PAPER.sampling | {"num_inference_steps": 10})
    assert named.equal(spelled_out)
    with pytest.raises(ValueError, match="preset must be"):
        guarded(text, preset="fast")
