import functools

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from video_streams import encode_packets, get_frame_index, make_packet_message

from dsnet_tracker.core.errors import InputError
from dsnet_tracker.io.h264_headers import FrameGapDetector
from dsnet_tracker.io.image_stream import ImageStreamDecoder
from dsnet_tracker.io.message_definitions import COMPRESSED_VIDEO_TYPE, FFMPEG_PACKET_TYPE

ENCODERS = ["libx264", "libx265"]
get_packets = functools.cache(encode_packets)


def make_messages(encoder_name, b_frame_count=0):
    return [
        make_packet_message(p, encoder_name) for p in get_packets(encoder_name, 25, b_frame_count)
    ]


def decode_messages(messages):
    """Return {frame index from the stamp: frame index from the pixels, or the error message}."""
    decoder, results = ImageStreamDecoder(), {}
    images = [image for message in messages for image in decoder.add_message(message)]
    for image in images + decoder.flush():
        index = (image.stamp - 10**9) // 10**8
        try:
            results[index] = get_frame_index(image.load())
        except InputError as error:
            results[index] = str(error)
    assert len(results) == len(messages)
    return results


@pytest.mark.parametrize(
    ("encoder_name", "codec_name", "message_type"),
    [
        ("libx264", "h264;yuv420p;bgr8;bgr8", FFMPEG_PACKET_TYPE),
        ("libx265", "hevc_nvenc", FFMPEG_PACKET_TYPE),
        ("libx264", "h264", COMPRESSED_VIDEO_TYPE),
        ("libx265", "h265", COMPRESSED_VIDEO_TYPE),
        ("libx264", "h264", "sensor_msgs/msg/CompressedImage"),
    ],
)
def test_packets_decode_from_next_key_frame_without_delay(encoder_name, codec_name, message_type):
    decoder = ImageStreamDecoder()
    for packet in get_packets(encoder_name, 25, 0)[7:]:
        (image,) = decoder.add_message(make_packet_message(packet, codec_name, message_type), 5)
        assert image[:3] == (10**9 + packet.pts * 10**8, "camera_optical_frame", 5)
        if packet.pts < 10:
            with pytest.raises(InputError, match="waiting for a video key frame"):
                image.load()
        else:
            assert get_frame_index(image.load()) == packet.pts


@pytest.mark.parametrize("encoder_name", ENCODERS)
def test_b_frames_keep_their_stamps_and_display_order(encoder_name):
    messages = make_messages(encoder_name, 2)
    assert [message.pts for message in messages] != list(range(25))
    assert list(decode_messages(messages).items()) == [(index, index) for index in range(25)]


@pytest.mark.parametrize("encoder_name", ENCODERS)
@pytest.mark.parametrize("b_frame_count", [0, 2])
@pytest.mark.parametrize("lost_index", range(1, 12))
def test_lost_packet_gives_no_wrong_image(encoder_name, b_frame_count, lost_index):
    messages = make_messages(encoder_name, b_frame_count)
    results = decode_messages(messages[:lost_index] + messages[lost_index + 1 :])
    assert all(value == index or isinstance(value, str) for index, value in results.items())
    next_key_index = 10 if lost_index < 10 else 20
    assert all(results[index] == index for index in range(next_key_index, 25))


@pytest.mark.parametrize("preset", ["ultrafast", "slow"])
@pytest.mark.parametrize("b_frame_count", [0, 3])
def test_intact_h264_has_no_gap_when_frame_number_wraps(preset, b_frame_count):
    detector, packets = FrameGapDetector(), encode_packets("libx264", 45, b_frame_count, 45, preset)
    assert not any(detector.detect_gap(bytes(packet)) for packet in packets)
    assert [detector.detect_gap(bytes(packets[index])) for index in (0, 5)] == [False, True]


@given(st.lists(st.tuples(st.sampled_from(b"\x67\x65\x41\x01"), st.binary(max_size=12))))
def test_gap_detector_accepts_arbitrary_units(units):
    detector = FrameGapDetector()
    for header, payload in units:
        assert detector.detect_gap(bytes([0, 0, 1, header]) + payload) in (False, True)


def test_unsupported_codec_error_names_it():
    message = make_packet_message(get_packets("libx264", 25, 0)[0], "av1", COMPRESSED_VIDEO_TYPE)
    assert decode_messages([message]) == {0: "video codec 'av1' is not H.264 or H.265"}


@given(st.sampled_from(ENCODERS), st.integers(0, 9), st.floats(0, 1), st.binary(max_size=20))
def test_decoder_recovers_from_corrupt_packet(encoder_name, index, fraction, suffix):
    messages = make_messages(encoder_name)[:13]
    data = messages[index].data.tobytes()
    messages[index].data = np.frombuffer(data[: int(fraction * len(data))] + suffix, np.uint8)
    results = decode_messages(messages)
    assert [results[later] for later in (10, 11, 12)] == [10, 11, 12]
