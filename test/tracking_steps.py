"""Tracking steps as torch modules, for tests of their stages."""

import functools
from pathlib import Path

import numpy as np
import pytest
import torch

from dsnet_tracker.core.settings import read_setting_values
from dsnet_tracker.models.model import DEFAULT_WEIGHTS, Model
from dsnet_tracker.trackers.registry import create_method
from dsnet_tracker.trackers.step.tracking_step import TrackingStep

needs_cuda = pytest.mark.skipif(not torch.cuda.is_available(), reason="needs a CUDA GPU")
DEVICES = ["cpu", pytest.param("cuda", marks=needs_cuda)]


def read_paper_settings(name):
    settings = read_setting_values(Path(__file__).parents[1] / "config" / "paper" / f"{name}.yaml")
    assert settings.pop("tracker") == name
    return settings


@functools.cache
def load_default_model():
    return Model.load(DEFAULT_WEIGHTS)


def build_step(name, settings=None):
    return TrackingStep(create_method(name, settings or {}), load_default_model())


def extract_features(step, *crops):
    return step.feature_extractor(torch.from_numpy(np.stack(crops)))
