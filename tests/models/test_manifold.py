import pytest
import torch
from torch.testing import assert_close

from safemanifold_hf.models import GPPNet, SafeManifold


def fitted(count=80, **config):
    points = torch.randn(count, 3, generator=torch.Generator().manual_seed(0))
    config = {"num_eigenvectors": 10, "neighbours": 15} | config
    return SafeManifold(3, count, **config).fit(points, phi_steps=0, generator=torch.Generator().manual_seed(0))


def test_transition_is_the_row_normalised_kernel():
    manifold = fitted(bandwidth=1.5, density_normalization=0.0)
    kernel = torch.exp(-(torch.cdist(manifold.landmarks, manifold.landmarks) ** 2) / 1.5)
    assert_close(manifold.transition(manifold.landmarks), kernel / kernel.sum(1, keepdim=True))


@pytest.mark.parametrize("scale", [1, 1000])
def test_rows_of_p_sum_to_one_however_far_the_point(scale):
    assert_close(fitted().transition(scale * torch.randn(20, 3)).sum(1), torch.ones(20))


@pytest.mark.parametrize(
    "config", [{}, {"diffusion_time": 3}, {"density_normalization": 0.0}, {"unit_length": True, "bandwidth": 0.1}]
)
def test_nystrom_gives_eq_8_on_the_landmarks(config):
    manifold = fitted(**config)
    expected = manifold.eigenvalues**manifold.config.diffusion_time * manifold.eigenvectors
    assert_close(manifold.embed(manifold.landmarks), expected, atol=1e-4, rtol=1e-4)


def test_distances_in_psi_approach_the_diffusion_distance():
    manifold = fitted(diffusion_time=2)
    p = manifold.transition(manifold.landmarks).double()
    walk = p @ p / torch.linalg.matrix_power(p, 4096)[0].sqrt()
    exact = torch.cdist(walk, walk) ** 2
    errors = []
    for size in (2, 10, 30, 79):
        psi = fitted(diffusion_time=2, num_eigenvectors=size).embed(manifold.landmarks).double()
        errors.append(((torch.cdist(psi, psi) ** 2 - exact).norm() / exact.norm()).item())
    assert errors == sorted(errors, reverse=True)
    assert errors[-1] < 1e-3


def test_a_noisy_spiral_is_recovered():
    torch.manual_seed(0)

    def spiral(angles):
        return torch.stack([angles * angles.cos(), angles * angles.sin()], -1) / 3

    curve, points = spiral(torch.linspace(3, 12, 4000)), spiral(3 + 9 * torch.rand(1500))
    manifold = SafeManifold(2, 500, num_eigenvectors=8, neighbours=20, width=64)
    manifold.fit(points + 0.03 * torch.randn_like(points), phi_steps=800)
    on_curve = spiral(3.5 + 8 * torch.rand(300))
    strays = on_curve + 0.25 * torch.randn_like(on_curve)
    before, after = (torch.cdist(each, curve).amin(1).mean() for each in (strays, manifold.project(strays)))
    assert after < before / 4
    assert manifold.distance(on_curve).mean() < manifold.distance(strays).mean() / 3


def test_strength_moves_in_a_line_from_the_latent_to_its_projection():
    manifold, z = fitted(), torch.randn(2, 5, 3)
    target = manifold.reconstruct(manifold.embed(z))
    assert torch.equal(manifold.project(z, 0.0), z)
    assert_close(manifold.project(z, 0.3), z - 0.3 * (z - target))
    assert_close(manifold.distance(z), (z - target).norm(dim=-1))


def test_a_cast_leaves_the_manifold_in_fp32():
    manifold = fitted().half()
    assert {tensor.dtype for tensor in manifold.state_dict().values()} == {torch.float32}
    assert manifold(torch.randn(4, 3).half()).dtype == torch.float16


def test_the_fingerprint_survives_storage_but_not_training():
    gppnet = GPPNet(8, 3, num_harm=1, width=8)
    manifold = SafeManifold(3, 20, 4, neighbours=5).fit(torch.randn(30, 3), gppnet, phi_steps=0)
    manifold.check_fitted_to(gppnet.half().bfloat16())
    gppnet.out.bias.data += 0.1
    with pytest.raises(ValueError, match="was fitted to GPPNet"):
        manifold.check_fitted_to(gppnet)


@pytest.mark.parametrize(("latents", "message"), [(torch.randn(5, 3), "there are 5"), (torch.ones(30, 3), "the same")])
def test_too_little_safe_text_is_refused(latents, message):
    with pytest.raises(ValueError, match=message):
        SafeManifold(3, 20, 4).fit(latents)
