import cv2
import pytest
from labelled import render_moving_square

from dsnet_tracker.core.errors import InputError
from dsnet_tracker.io.images import FramePaths, read_image


@pytest.mark.parametrize("suffix", [".jpg", ".png"])
@pytest.mark.parametrize("fraction", [0, 0.05, 0.7])
def test_truncated_image_error_names_file(tmp_path, suffix, fraction):
    data = cv2.imencode(suffix, render_moving_square(1)[0][0])[1].tobytes()
    path = tmp_path / f"truncated{suffix}"
    path.write_bytes(data[: int(len(data) * fraction)])
    with pytest.raises(InputError, match=f"truncated{suffix} is damaged"):
        read_image(path)


def test_trailing_bytes_after_jpeg_are_ignored(tmp_path):
    data = cv2.imencode(".jpg", render_moving_square(1)[0][0])[1].tobytes()
    (tmp_path / "padded.jpg").write_bytes(data + bytes(100))
    assert read_image(tmp_path / "padded.jpg").shape == (120, 160, 3)


def test_missing_image_error_names_file(tmp_path):
    with pytest.raises(InputError, match=r"missing\.jpg: No such file"):
        read_image(tmp_path / "missing.jpg")


def test_frames_are_sorted_naturally_without_other_files(tmp_path):
    for name in ["10.png", "2.PNG", "1.JPG", "._1.JPG", "Thumbs.db"]:
        (tmp_path / name).touch()
    frames = FramePaths.from_directory(tmp_path)
    assert [frame.name for frame in frames] == ["1.JPG", "2.PNG", "10.png"]
    assert frames[1:][-1] == tmp_path / "10.png"
