import pytest
from labelled import write_sequence

from tools import validation_benchmark


@pytest.fixture
def sequences(tmp_path):
    for name in ("walk_1", "walk_2", "run"):
        write_sequence(tmp_path / "videos" / name, 8, hidden={0, 5})
    (tmp_path / "recipe.yaml").write_text("mix: [1, 3]\nvalidation_videos: [walk]\n")
    return validation_benchmark.read_validation_sequences(
        tmp_path / "videos", tmp_path / "recipe.yaml"
    )


def test_runs_start_on_visible_frames_in_both_directions(sequences):
    runs = validation_benchmark.list_runs(sequences[0])
    assert [(run[0], run[-1]) for run in runs] == [(1, 7), (4, 7), (7, 1), (4, 1)]


def test_scores_are_averaged_over_the_parts_of_a_validation_video(sequences):
    scores = [validation_benchmark.score_sequence({"device": "cpu"}, each) for each in sequences]
    by_video = validation_benchmark.average_by_video(sequences, scores)
    assert list(by_video) == ["walk"] and 0.6 < by_video["walk"] < 0.96


def test_comparison_is_paired_by_video():
    baseline = {"a": 0.1, "b": 0.5, "c": 0.9}
    scores = {video: score + 0.03 for video, score in reversed(baseline.items())}
    assert validation_benchmark.format_comparison(scores, baseline) == "+0.030 [+0.030, +0.030]"
    with pytest.raises(ValueError, match="only one side has a score for d"):
        validation_benchmark.format_comparison(scores | {"d": 0.2}, baseline)
