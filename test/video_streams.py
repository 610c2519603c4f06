"""Encoded video for tests. The gray level of frame `index` is 20 + 5 * index."""

from fractions import Fraction

import av
import numpy as np

from dsnet_tracker.io.message_definitions import (
    COMPRESSED_VIDEO_TYPE,
    FFMPEG_PACKET_TYPE,
    register_external_types,
)
from dsnet_tracker.messages.conversion import get_message_typestore, make_header, make_message

TEXTURE = np.random.default_rng(0).integers(0, 256, (16, 64, 3), np.uint8)


def make_video_frame(index):
    image = np.full((48, 64, 3), 20 + 5 * index, np.uint8)
    image[32:] = np.roll(TEXTURE, 2 * index, axis=1)
    return av.VideoFrame.from_ndarray(image, "bgr24")


def get_frame_index(image):
    return round((image[:16].mean() - 18) / 5)


def encode_packets(encoder_name, frame_count, b_frame_count=0, key_interval=10, preset="ultrafast"):
    """Return Annex B packets in decoding order, with a key frame every `key_interval` frames."""
    encoder = av.CodecContext.create(encoder_name, "w")
    encoder.width, encoder.height, encoder.pix_fmt = 64, 48, "yuv420p"
    encoder.time_base, encoder.thread_count = Fraction(1, 30), 1
    parameters = f"keyint={key_interval}:scenecut=0:bframes={b_frame_count}:b-adapt=0:open-gop=0"
    encoder.options = {
        "preset": preset,
        "crf": "12",
        f"{encoder_name[3:]}-params": parameters
        + ":log-level=none:pools=none" * ("265" in encoder_name),
    }
    packets = []
    for index in range(frame_count):
        frame = make_video_frame(index)
        frame.pts = index
        packets += encoder.encode(frame)
    return packets + encoder.encode(None)


def make_packet_message(packet, codec_name, message_type=FFMPEG_PACKET_TYPE):
    """Wrap a packet in a message whose stamp is 1 s + 0.1 s * its frame index."""
    register_external_types(get_message_typestore())
    header = make_header(10**9 + packet.pts * 10**8, "camera_optical_frame")
    data = np.frombuffer(bytes(packet), np.uint8)
    fields = {
        FFMPEG_PACKET_TYPE: (
            header,
            64,
            48,
            codec_name,
            packet.pts,
            packet.is_keyframe,
            False,
            data,
        ),
        COMPRESSED_VIDEO_TYPE: (header.stamp, header.frame_id, data, codec_name),
        "sensor_msgs/msg/CompressedImage": (header, codec_name, data),
    }
    return make_message(message_type, *fields[message_type])
