"""The key, heading and number format of each score in tables, JSON and CSV."""

from typing import NamedTuple


class ScoreFormat(NamedTuple):
    heading: str
    pattern: str
    """For `str.format`."""


SCORE_FORMATS = {
    "runs": ScoreFormat("Runs", "{:.0f}"),
    "identity_switch_rate": ScoreFormat("Runs with an identity switch", "{:.1%}"),
    "other_person_rate": ScoreFormat("TRACKING frames on another person", "{:.1%}"),
    "visible_recall": ScoreFormat("Recall of visible frames", "{:.3f}"),
    "auc": ScoreFormat("AUC", "{:.3f}"),
    "precision": ScoreFormat("Precision at 20 px", "{:.3f}"),
    "success": ScoreFormat("Success at 0.5", "{:.3f}"),
    "claimed_before": ScoreFormat("TRACKING before the cut", "{:.1%}"),
    "claimed_away": ScoreFormat("TRACKING while cut away", "{:.1%}"),
    "found_again": ScoreFormat("Found again", "{:.1%}"),
    "long_term_precision": ScoreFormat("Long-term precision", "{:.3f}"),
    "long_term_recall": ScoreFormat("Long-term recall", "{:.3f}"),
    "f_score": ScoreFormat("F-score", "{:.3f}"),
    "claimed_hidden": ScoreFormat("TRACKING while hidden", "{:.1%}"),
    "calibration_error": ScoreFormat("Calibration error", "{:.3f}"),
    "position_error_mean": ScoreFormat("Position error, mean (m)", "{:.3f}"),
    "position_error_median": ScoreFormat("Position error, median (m)", "{:.3f}"),
    "position_error_p95": ScoreFormat("Position error, p95 (m)", "{:.3f}"),
    "with_pose": ScoreFormat("True poses with an estimate", "{:.1%}"),
    "tracking": ScoreFormat("TRACKING", "{:.1%}"),
    "uncertain": ScoreFormat("UNCERTAIN", "{:.1%}"),
    "lost": ScoreFormat("LOST", "{:.1%}"),
    "confidence": ScoreFormat("Mean confidence", "{:.3f}"),
    "fps": ScoreFormat("Frames a second", "{:.1f}"),
    "mean_ms": ScoreFormat("Mean (ms)", "{:.2f}"),
    "p99_ms": ScoreFormat("p99 (ms)", "{:.2f}"),
    "init_ms": ScoreFormat("init (ms)", "{:.1f}"),
    "frames": ScoreFormat("Frames", "{:.0f}"),
    "skipped": ScoreFormat("Frames skipped", "{:.0f}"),
}

CROWD_SCORE_KEYS = (
    "runs",
    "identity_switch_rate",
    "other_person_rate",
    "visible_recall",
    "calibration_error",
)
"""The scores that the crowd protocol reports for each video."""

BENCHMARK_FORMATS = {
    **{
        key: SCORE_FORMATS[key]
        for key in ("auc", "precision", "f_score", "claimed_hidden", "fps", "mean_ms", "p99_ms")
    },
    "max_ms": ScoreFormat("Slowest frame (ms)", "{:.1f}"),
    "init_ms": SCORE_FORMATS["init_ms"],
    "speed_to_csrt": ScoreFormat("Frame rate / CSRT's", "{:.2f}"),
    "speed_to_nano": ScoreFormat("Frame rate / Nano's", "{:.2f}"),
    "p99_to_nano": ScoreFormat("p99 / Nano's mean", "{:.2f}"),
    "cost_4k": ScoreFormat("4K frame / VGA frame", "{:.2f}"),
    "cost_lost": ScoreFormat("LOST frame / TRACKING frame", "{:.2f}"),
    "cost_8_targets": ScoreFormat("8 targets / 1 target", "{:.2f}"),
    "startup_s": ScoreFormat("Start-up (s)", "{:.2f}"),
    "peak_mb": ScoreFormat("Peak memory (MB)", "{:.0f}"),
}
