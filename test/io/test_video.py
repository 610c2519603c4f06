from fractions import Fraction

import av
import cv2
import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from labelled import render_moving_square
from video_streams import get_frame_index, make_video_frame

from dsnet_tracker.core.errors import InputError
from dsnet_tracker.io.recordings import open_video_recording
from dsnet_tracker.io.video import open_video
from dsnet_tracker.io.video_containers import count_missing_bytes
from dsnet_tracker.io.video_writer import open_video_writer

MILLISECOND = Fraction(1, 1000)


def write_video(path, times_ms, audio_seconds=0, rotation=0):
    """Write H.264 with B-frames. An MP4 gets its index first, and an edit list for times < 0."""
    options = {"movflags": "faststart"} if path.suffix == ".mp4" else {}
    with av.open(str(path), "w", container_options=options) as container:
        stream = container.add_stream("libx264", 25, options={"crf": "12"})
        stream.codec_context.width, stream.codec_context.height = 64, 48
        if path.suffix != ".avi":
            stream.codec_context.time_base = MILLISECOND
        if rotation:
            stream.set_display_rotation(rotation)
        audio = container.add_stream("aac", 8000, layout="mono") if audio_seconds else None
        for index, time in enumerate(times_ms):
            frame = make_video_frame(index)
            frame.pts, frame.time_base = time, MILLISECOND
            container.mux(stream.encode(frame))
        container.mux(stream.encode(None))
        if audio:
            samples = np.zeros((1, 8000 * audio_seconds), np.float32)
            silence = av.AudioFrame.from_ndarray(samples, "fltp", "mono")
            silence.sample_rate, silence.pts = 8000, 0
            container.mux(audio.encode(silence) + audio.encode(None))
    return path


def read_frame_indices(path):
    return [get_frame_index(image) for image in open_video(path).images]


@pytest.mark.parametrize("suffix", [".mp4", ".mov", ".mkv", ".avi"])
def test_written_video_round_trips(tmp_path, suffix):
    images = [image[:119, :159] for image in render_moving_square(5)[0]]
    with open_video_writer(tmp_path / f"clip{suffix}", 12) as write_image:
        for image in [*images, cv2.resize(images[0], (80, 60))]:
            write_image(image)
    video = open_video(tmp_path / f"clip{suffix}")
    decoded = list(video.images)
    assert (video.frame_rate, video.frame_count, len(decoded)) == (12, 6, 6)
    assert np.abs(decoded[4][:119, :159].astype(int) - images[4]).mean() < 5


def test_invalid_source_error_names_it(tmp_path):
    (tmp_path / "clip.mp4").write_text("not a video")
    with pytest.raises(InputError, match=r"clip\.mp4 is damaged"):
        open_video(tmp_path / "clip.mp4")
    with pytest.raises(InputError, match=r"other\.mp4 does not exist"):
        open_video(tmp_path / "other.mp4")
    with pytest.raises(InputError, match="holds no images"):
        open_video(tmp_path)


@pytest.mark.parametrize("suffix", [".mp4", ".mkv"])
def test_variable_frame_rate_keeps_file_times(tmp_path, suffix):
    times_ms = [*range(0, 200, 10), *range(200, 3000, 200)]
    recording = open_video_recording(write_video(tmp_path / f"clip{suffix}", times_ms))
    assert [frame.stamp for frame in recording.frames] == [10**9 + t * 10**6 for t in times_ms]


def test_trimmed_mp4_gives_only_frames_after_edit(tmp_path):
    path = write_video(tmp_path / "trimmed.mp4", range(-800, 400, 40))
    assert read_frame_indices(path) == list(range(20, 30))


@pytest.mark.parametrize("suffix", [".mp4", ".mkv", ".avi", ".ts"])
def test_longer_audio_is_not_truncation(tmp_path, suffix):
    path = write_video(tmp_path / f"clip{suffix}", range(0, 800, 40), audio_seconds=4)
    assert read_frame_indices(path) == list(range(20))


@pytest.mark.parametrize("suffix", [".mp4", ".mkv", ".avi"])
@pytest.mark.parametrize("lost_packet_count", [1, 20])
@pytest.mark.parametrize("extra_bytes", [0, 9])
def test_truncated_video_raises_after_its_frames(tmp_path, suffix, lost_packet_count, extra_bytes):
    path = write_video(tmp_path / f"clip{suffix}", range(0, 1600, 40))
    with av.open(str(path)) as container:
        offsets = [packet.pos for packet in container.demux() if packet.size]
    path.write_bytes(path.read_bytes()[: offsets[-lost_packet_count] + extra_bytes])
    images = []
    with pytest.raises(InputError, match=r"clip\.\w+ is .*truncated"):
        images.extend(open_video(path).images)
    assert len(images) >= 40 - lost_packet_count


def test_display_rotation_is_applied_as_opencv_applies_it(tmp_path):
    path = write_video(tmp_path / "portrait.mp4", [0, 40], rotation=90)
    image, expected = next(open_video(path).images), cv2.VideoCapture(str(path)).read()[1]
    assert image.shape == (64, 48, 3)
    assert np.abs(image.astype(int) - expected).mean() < 3


@given(st.sampled_from([b"\x1a\x45\xdf\xa3", b"RIFF", b"\0\0\0\1mdat", b""]), st.binary())
def test_arbitrary_header_gives_nonnegative_missing_size(tmp_path_factory, prefix, data):
    path = tmp_path_factory.getbasetemp() / "arbitrary.mkv"
    path.write_bytes(prefix + data)
    assert count_missing_bytes(path) >= 0
