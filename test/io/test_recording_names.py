import pytest

from dsnet_tracker.io.recording_names import claim_recording_name, get_recording_name


@pytest.mark.parametrize("suffix", ["/", ".bag/", ".bag", ".mcap.zstd", ".mp4"])
def test_name_keeps_dots(tmp_path, suffix):
    source = tmp_path / f"walk.2027.01.05{suffix}"
    source.mkdir() if suffix.endswith("/") else source.touch()
    assert get_recording_name(source) == "walk.2027.01.05"


def test_sources_of_equal_name_get_distinct_stable_names(tmp_path):
    sources = [tmp_path / name for name in ("day1/run", "day2/run", "other/day2/run")]
    for _ in range(2):
        names = [claim_recording_name(tmp_path / "results", source) for source in sources]
        assert names == ["run", "day2_run", "day2_run_2"]


def test_result_of_unknown_source_keeps_its_name(tmp_path):
    (tmp_path / "run.txt").touch()
    assert claim_recording_name(tmp_path, tmp_path / "day1/run") == "day1_run"
