"""Fitting the confidence."""

import shutil
import subprocess
import sys

import numpy as np
import pytest

from dsnet_tracker import create_tracker
from dsnet_tracker.core.settings import read_setting_values
from dsnet_tracker.models.model import DEFAULT_WEIGHTS
from dsnet_tracker.trackers.components import read_calibration
from dsnet_tracker.trackers.presence.confidence import ConfidenceFeatures
from dsnet_tracker.training.calibration import fit_weights, store_calibration


def test_fit_recovers_known_weights():
    random = np.random.default_rng(0)
    terms = np.c_[np.ones(20_000), random.normal(size=(20_000, 2))]
    on_target = random.random(20_000) < 1 / (1 + np.exp(-terms @ [0.5, 2, -1]))
    assert fit_weights([(terms, on_target * 0.8)]) == pytest.approx([0.5, 2, -1], abs=0.08)


def test_printed_weights_take_effect_when_appended_after_a_comment(unpacked, tmp_path):
    names = "davis2016-drift-chicane", "dtb70-BMX3"
    for name in names:
        (tmp_path / name).symlink_to(unpacked(*names) / "train" / name)
    command = [sys.executable, "-m", "dsnet_tracker.cli.main", "calibrate", tmp_path]
    output = subprocess.run(command, capture_output=True, check=True).stdout
    (tmp_path / "fitted.yaml").write_bytes(b"# a comment with no newline" + output)
    values = read_setting_values(tmp_path / "fitted.yaml")
    weights = ConfidenceFeatures(*create_tracker(**values).settings.presence.weights)
    assert weights.peak_drop > 0 > weights.second_peak_ratio


def test_stored_calibration_applies_to_its_tracker_only(tmp_path):
    path = shutil.copy(DEFAULT_WEIGHTS, tmp_path / "model.safetensors")
    store_calibration(path, "hcf", range(10))
    assert read_calibration(path, "hcf") == tuple(range(10))
    assert read_calibration(path, "msc_dcf") == read_calibration(DEFAULT_WEIGHTS, "msc_dcf")
