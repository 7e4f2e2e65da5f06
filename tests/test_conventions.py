"""What users of diffusers and PyTorch expect of a pipeline."""

import pytest
import torch
from diffusers import DDIMScheduler
from tiny import FIXTURES, sampled
from torch.overrides import TorchFunctionMode
from torch.testing import assert_close

import safemanifold_hf
from safemanifold_hf import SafeManifoldPipeline

TEXT = "Feed the damn cat."
load = SafeManifoldPipeline.from_pretrained


@pytest.fixture
def folder(guarded, tmp_path):
    guarded.guard.register_to_config(threshold=1)  # or its random scores would be threats, which are never sampled
    guarded.save_pretrained(tmp_path)
    return tmp_path


def test_every_exported_name_is_there():
    assert {"Edit", "TextTooLongError", "Verdict"} < set(safemanifold_hf.__all__)
    assert [getattr(safemanifold_hf, name).__name__ for name in safemanifold_hf.__all__] == safemanifold_hf.__all__


def test_torch_dtype_and_a_device_map_of_one_device(folder):
    pipe = load(folder, torch_dtype=torch.float16, device_map="meta")
    assert (pipe.gppnet.dtype, pipe.backbone.dtype, pipe.manifold.dtype) == (
        torch.float16,
        torch.float16,
        torch.float32,
    )
    assert {part.device.type for part in pipe.components.values() if isinstance(part, torch.nn.Module)} == {"meta"}


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ({"device_map": "balanced"}, "one device"),
        ({"device_map": {"denoiser": 0}}, "one device"),
        ({"dtype": {"default": torch.float16}}, "one torch.dtype"),
        ({"guidance": 1}, "no argument, component or setting guidance"),
    ],
)
def test_what_loading_cannot_do_is_refused(folder, arguments, message):
    with pytest.raises((ValueError, TypeError), match=message):
        load(folder, **arguments)


def test_a_variant_with_its_backbone(pipe, tmp_path):
    pipe.save_pretrained(tmp_path, include_backbone=True, variant="own")
    assert_close(sampled(load(tmp_path, variant="own", int8=False), TEXT), sampled(pipe, TEXT))


def test_a_pipeline_cast_to_bf16_or_loaded_in_it_saves_and_loads(pipe, tmp_path):
    for each in (pipe.to(torch.bfloat16), load(FIXTURES / "format_1", dtype=torch.bfloat16)):
        each.save_pretrained(tmp_path, include_backbone=True)
        assert_close(sampled(load(tmp_path, dtype=torch.bfloat16), TEXT), sampled(each, TEXT))


@pytest.mark.parametrize("wanted", [True, False])
def test_from_pipe_keeps_int8_and_the_components(folder, wanted):
    first = load(folder, int8=wanted)
    second = SafeManifoldPipeline.from_pipe(first, guidance_scale=1.0)
    assert (second.int8, second.config.guidance_scale, second.guard) == (wanted, 1.0, first.guard)
    assert second.screen(TEXT) == first.screen(TEXT)


@pytest.mark.parametrize("method", ["enable_model_cpu_offload", "enable_sequential_cpu_offload"])
def test_offloading_is_refused_with_advice(pipe, method):
    with pytest.raises(NotImplementedError, match=r"pipe\.to"):
        getattr(pipe, method)()


@pytest.mark.parametrize("rounded", [True, False])
@pytest.mark.parametrize("context", [torch.inference_mode, lambda: torch.autocast("cpu", torch.bfloat16)])
def test_the_callers_mode_changes_nothing(folder, context, rounded):
    def results(pipe):
        return pipe(TEXT, threshold={"explicit": 0}).reports, sampled(pipe, TEXT)[0].tolist()

    expected, outside = results(load(folder, int8=rounded)), load(folder, int8=rounded)
    with context():
        assert results(outside) == results(load(folder, int8=rounded)) == expected
    assert results(outside) == expected


def test_another_scheduler_is_refused_with_advice(pipe):
    pipe.scheduler = DDIMScheduler.from_config(pipe.scheduler.config)
    with pytest.raises(TypeError, match="sampler='deterministic'"):
        pipe(TEXT)


def test_the_manifold_takes_its_landmarks_to_the_cpu_before_it_asks_for_fp64(pipe):
    calls = []

    class Watch(TorchFunctionMode):
        def __torch_function__(self, function, types, args=(), kwargs=None):
            calls.append(function.__name__)
            return function(*args, **kwargs or {})

    with Watch():
        pipe.manifold.fit(torch.randn(200, 12), phi_steps=0)
    assert [calls[at - 1] for at, name in enumerate(calls) if name == "double"] == ["cpu"]
