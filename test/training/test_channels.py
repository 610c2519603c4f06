import cv2
from commands import run_command
from labelled import write_sequence


def test_channels_are_plotted_and_no_file_is_replaced(tmp_path):
    write_sequence(tmp_path, 1)
    scene, custom, frame = (
        tmp_path / "scene.png",
        tmp_path / "custom.png",
        tmp_path / "img/0001.png",
    )
    run_command("channels", scene)
    assert "--image needs --box" in run_command("channels", custom, "--image", frame, code=1).err
    run_command("channels", custom, "--image", frame, "--box", "50,45,30,30")
    right_halves = [cv2.imread(str(path))[:, 500:] for path in (scene, custom)]
    assert cv2.absdiff(*right_halves).mean() > 5
    assert "exists" in run_command("channels", frame, code=1).err
