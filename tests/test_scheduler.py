import pytest
import torch
from diffusers import DDIMScheduler, DDPMScheduler
from torch.testing import assert_close

from safemanifold_hf import SafeManifoldScheduler
from safemanifold_hf.backend.sampling import RandomProjection

COSINE = {
    "beta_schedule": "squaredcos_cap_v2",
    "prediction_type": "sample",
    "clip_sample": False,
    "timestep_spacing": "trailing",
}


def trajectory(scheduler, steps, **arguments):
    scheduler.set_timesteps(steps)
    generator = torch.Generator().manual_seed(0)
    states = [torch.randn(2, 3, 4, generator=generator)]
    for t in scheduler.timesteps:
        step = scheduler.step(states[-1].sin() + 1, t, states[-1], generator=generator, **arguments)
        states.append(step.prev_sample)
    return torch.stack(states)


@pytest.mark.parametrize("steps", [1, 2, 4, 10, 50])
def test_without_a_hook_it_is_ddim(steps):
    assert_close(trajectory(SafeManifoldScheduler(), steps), trajectory(DDIMScheduler(**COSINE), steps))


@pytest.mark.parametrize("steps", [4, 20])
def test_ancestral_sampling_is_ddpm(steps):
    ours, theirs = SafeManifoldScheduler(sampler="ancestral"), DDPMScheduler(**COSINE)
    assert_close(trajectory(ours, steps), trajectory(theirs, steps), atol=1e-4, rtol=1e-4)


@pytest.mark.parametrize("steps", [1, 3, 7, 30, 999, 1000])
def test_a_perfect_denoiser_retraces_the_forward_process_at_any_step_count(steps):
    scheduler, clean, noise = SafeManifoldScheduler(), torch.randn(1, 4), torch.randn(1, 4)
    scheduler.set_timesteps(steps)
    assert (scheduler.timesteps[0], len(scheduler.timesteps.unique())) == (999, steps)
    state = scheduler.add_noise(clean, noise, scheduler.timesteps[:1])
    for t in scheduler.timesteps:
        assert_close(state, scheduler.add_noise(clean, noise, t[None]), atol=1e-3, rtol=0)
        state = scheduler.step(clean, t, state).prev_sample
    assert_close(state, clean)


@pytest.mark.parametrize("target", ["clean", "noisy"])
def test_strength_zero_changes_nothing_and_one_ends_on_the_projection(target):
    scheduler, hook = SafeManifoldScheduler(projection_target=target), RandomProjection(4, 2)
    assert torch.equal(trajectory(scheduler, 5, projection=hook, projection_strength=0.0), trajectory(scheduler, 5))
    states = trajectory(scheduler, 5, projection=hook)
    assert_close(hook(states[-1]), states[-1])
    assert torch.allclose(hook(states[2]), states[2], atol=1e-5) == (target == "noisy")


def test_the_hook_acts_every_nth_step_and_on_the_last():
    scheduler = SafeManifoldScheduler(projection_target="noisy")
    states = trajectory(scheduler, 7, projection=torch.zeros_like, projection_interval=3)
    assert [step for step, state in enumerate(states) if not state.any()] == [3, 6, 7]


def test_the_random_projection_is_orthogonal_and_of_its_stated_rank():
    matrix = RandomProjection(8, 3)(torch.eye(8))
    assert_close(matrix @ matrix, matrix)
    assert_close(matrix.T, matrix)
    assert_close(matrix.trace(), torch.tensor(3.0))
