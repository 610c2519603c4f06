from types import SimpleNamespace

import numpy as np
import pytest

from dsnet_tracker.evaluation import metrics
from dsnet_tracker.evaluation.otb import OTB_SUBSETS
from dsnet_tracker.evaluation.protocols import CUT_CHECK_INDEX
from dsnet_tracker.evaluation.runs import TrackerRun
from dsnet_tracker.evaluation.scores import compute_curves, compute_scores
from dsnet_tracker.evaluation.tracks import Track

HIT, MISS, ABSENT = (0, 0, 10, 10), (50, 50, 10, 10), (np.nan,) * 4


def make_run(truth, boxes, states="", confidence=None, name="a"):
    names = {"T": "TRACKING", "U": "UNCERTAIN", "L": "LOST"}
    confidence = np.array(confidence or [1.0] * len(boxes)) if states else None
    states = np.array([names[letter] for letter in states]) if states else None
    return TrackerRun(
        name, Track(np.array(boxes, float), None, confidence, states), np.array(truth, float)
    )


@pytest.mark.parametrize("whole_pixels", [False, True])
def test_curves_match_got10k(whole_pixels):
    toolkit = pytest.importorskip("got10k.experiments").ExperimentOTB
    generator, runs, expected = np.random.default_rng(0), [], []
    for length in (30, 300, 3000):
        truth = generator.uniform(10, 60, (length, 4))
        boxes = np.abs(truth + generator.normal(0, 8, truth.shape))
        if whole_pixels:  # Many of these lie exactly on a threshold.
            truth, boxes = truth.round(), boxes.round()
        runs.append(make_run(truth, boxes, name=str(length)))
        boxes[0] = truth[0]
        errors = toolkit._calc_metrics(None, boxes, truth)
        expected.append(toolkit._calc_curves(SimpleNamespace(nbins_iou=21, nbins_ce=51), *errors))
    for curve, expected_curves in zip(
        compute_curves(runs), zip(*expected, strict=True), strict=True
    ):
        np.testing.assert_allclose(curve, np.mean(expected_curves, axis=0), atol=1e-6)


def test_subsets_match_got10k():
    versions = pytest.importorskip("got10k.datasets").OTB._OTB__version_dict
    for name, version, size in [
        ("OTB-2013", 2013, 51),
        ("OTB-50", "tb50", 50),
        ("OTB-100", 2015, 100),
    ]:
        assert len(OTB_SUBSETS[name]) == size
        assert {member.partition("-")[0] for member in OTB_SUBSETS[name]} == set(versions[version])


def test_perfect_run_scores_20_of_21_and_absent_frames_are_excluded():
    scores = compute_scores([make_run([HIT, ABSENT, HIT], [MISS, MISS, HIT])])
    assert (scores["auc"], scores["precision"]) == (pytest.approx(20 / 21), 1)


def test_long_term_scores():
    truth = [HIT, HIT, HIT, HIT, HIT, ABSENT, ABSENT, ABSENT, ABSENT]
    scores = compute_scores(
        [make_run(truth, [HIT, HIT, HIT, MISS, HIT, HIT, HIT, HIT, HIT], "TTTTUTTLU")]
    )
    assert scores["long_term_precision"] == 2 / 5
    assert scores["long_term_recall"] == 2 / 4
    assert scores["f_score"] == pytest.approx(4 / 9)
    assert scores["claimed_hidden"] == 0.5


def test_calibration_error_weights_bins_by_frame_count():
    run = make_run([HIT] * 5, [HIT, HIT, HIT, MISS, MISS], "TTTTL", [1, 0.9, 0.9, 0.9, 0.1])
    assert compute_scores([run])["calibration_error"] == pytest.approx(
        0.75 * (0.9 - 2 / 3) + 0.25 * 0.1
    )


def test_cutaway_scores():
    truth = [HIT] * 40 + [ABSENT] * 30 + [HIT] * 16
    redetecting_run = make_run(truth, [HIT] * 86, "T" * 42 + "L" * 43 + "T")
    drifting_run = make_run(
        truth, [HIT] * CUT_CHECK_INDEX + [MISS], "T" * 36 + "U" * 4 + "T" * 46, name="b"
    )
    scores = compute_scores([redetecting_run, drifting_run], is_cutaway=True)
    assert [scores[key] for key in ("claimed_before", "claimed_away", "found_again")] == [
        0.95,
        0.5,
        0.5,
    ]


def test_bootstrap_interval_spans_two_standard_errors():
    values = np.random.default_rng(1).normal(0.1, 0.2, 100)
    half_width = 1.96 * values.std() / 10
    expected = values.mean() - half_width, values.mean() + half_width
    assert metrics.compute_bootstrap_interval(values) == pytest.approx(expected, abs=0.003)
