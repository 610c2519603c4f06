import math

import pytest
import torch

from dsnet_tracker.trackers.hcf import particles
from dsnet_tracker.trackers.hcf.settings import ParticleSettings

SETTINGS = ParticleSettings(diffusion=0.05)
SAMPLER = particles.ParticleSampler(SETTINGS)


def make_boxes(*center_xs):
    return torch.tensor([[x, 0, 0.3, 0.3] for x in center_xs]).T[None]


def test_particles_cover_the_crop_and_depend_on_the_noise():
    first, last = SAMPLER.draw_particles(torch.full((2, 2, 1), 0.5), torch.tensor([[0.0], [1.0]]))
    assert not torch.equal(first, last)
    assert first[:2].abs().max() <= 1
    assert torch.histogramdd(first[:2].T, [6, 6], range=[-1, 1, -1, 1]).hist.min() > 5
    assert (first[2:] / 0.5).log().std() == pytest.approx(SETTINGS.size_spread, rel=0.1)


@pytest.mark.parametrize("noise", [0.0, 0.5, 0.99])
def test_resampling_follows_the_weights_and_diffuses(noise):
    parents, log_weights = make_boxes(-0.8, 0, 0.8), torch.tensor([[-1e4, math.log(3), 0]])
    children, _ = SAMPLER.resample(parents, log_weights, torch.tensor([[noise]]))
    masks = [particles.compute_distances(children, parent)[0] < 1 for parent in parents.split(1, 2)]
    assert [int(mask.sum()) for mask in masks] == [0, 75, 25]
    assert children[0, 0, masks[1]].std() / 0.3 == pytest.approx(SETTINGS.diffusion, rel=0.3)


def test_mean_ignores_other_modes():
    boxes = make_boxes(0, 0.04, 0.8)
    mean = particles.average_mode(boxes, torch.zeros(1, 3), boxes[..., :1])
    torch.testing.assert_close(mean, make_boxes(0.02))
