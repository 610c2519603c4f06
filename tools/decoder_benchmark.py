"""CPU time of each camera transport at 1280×720, beside the default tracker's, on one thread.

Run `python -m tools.decoder_benchmark`. The frames are the built-in scene with sensor noise.
"""

import gzip
import itertools
import struct
import time
from collections.abc import Callable, Iterator, Sequence
from fractions import Fraction
from types import SimpleNamespace
from typing import Any

import av
import cv2
import numpy as np
from numpy.typing import NDArray

from dsnet_tracker import create_tracker
from dsnet_tracker.core.results import Image
from dsnet_tracker.io.encodings import decode_depth
from dsnet_tracker.io.image_stream import ImageStreamDecoder
from dsnet_tracker.messages.conversion import make_header, make_image_message
from dsnet_tracker.simulation.recording import make_scene_recording

SIZE, FRAME_COUNT, DEPTH_FRAME_COUNT = (1280, 720), 30, 3
FRAME_PERIOD_MS = 1000 / 30
BIT_RATE = 8_242_880
"""The default of `ffmpeg_image_transport`, in bits per second."""
DEPTH_NOISE_MM, HOLE_FRACTION = 10, 0.02
HEADER = make_header(1, "camera")


def encode_rvl(depth: NDArray[np.uint16]) -> bytes:
    """Encode (height, width) values with scalar code, as the reference for `decode_rvl`."""
    runs = [list(run) for _, run in itertools.groupby(depth.ravel().tolist(), bool)]
    runs = [[]] * (runs[0][0] != 0) + runs + [[]]
    integers: list[int] = []
    previous = 0
    for zeros, values in zip(runs[::2], runs[1::2], strict=False):
        integers += len(zeros), len(values)
        for value in values:
            integers.append(2 * abs(value - previous) - (value < previous))
            previous = value
    digits = []
    for integer in integers:
        *leading, last = (int(digit) for digit in f"{integer:o}"[::-1])
        digits += [f"{digit + 8:x}" for digit in leading] + [str(last)]
    padded = "".join(digits) + "0" * (-len(digits) % 8)
    return np.frombuffer(bytes.fromhex(padded), ">u4").astype("<u4").tobytes()


def encode_video(images: Sequence[Image], encoder_name: str) -> list[Any]:
    encoder = av.CodecContext.create(encoder_name, "w")
    assert isinstance(encoder, av.VideoCodecContext)
    (encoder.width, encoder.height), encoder.pix_fmt = SIZE, "yuv420p"
    encoder.time_base, encoder.bit_rate, encoder.gop_size = Fraction(1, 30), BIT_RATE, 10
    encoder.options = {"preset": "superfast", "tune": "zerolatency"}
    if encoder_name == "libx265":
        encoder.options |= {"x265-params": "log-level=none"}
    packets = []
    for index, image in enumerate(images):
        frame = av.VideoFrame.from_ndarray(image, "bgr24")
        frame.pts = index
        packets += encoder.encode(frame)
    return [make_compressed_message(encoder_name, bytes(packet)) for packet in packets]


def make_compressed_message(format_name: str, data: bytes) -> Any:
    return SimpleNamespace(header=HEADER, format=format_name, data=data)


def measure_cpu_time(function: Callable[[Any], object], inputs: Sequence[Any]) -> float:
    """Return the mean process time of a call, in milliseconds."""
    start_time = time.process_time()
    for value in inputs:
        function(value)
    return 1e3 * (time.process_time() - start_time) / len(inputs)


def measure_decoders(
    images: Sequence[Image], depths: Sequence[NDArray[np.uint16]]
) -> Iterator[tuple[str, float]]:
    """Yield the name of each transport, and its milliseconds per frame."""
    zstd_header = struct.pack("<IIBII", *SIZE[::-1], 0, 3 * SIZE[0], 4) + b"bgr8"
    image_messages = {
        "H.264": encode_video(images, "libx264"),
        "H.265": encode_video(images, "libx265"),
        "JPEG": [make_compressed_message("", cv2.imencode(".jpg", i)[1].tobytes()) for i in images],
        "zstd (gzip)": [
            make_compressed_message("zstd", zstd_header + gzip.compress(image.tobytes(), 3))
            for image in images[:5]
        ],
        "mono16": [make_image_message(22_000 + i[..., 1].astype("u2"), HEADER) for i in images],
    }
    decoder = ImageStreamDecoder()

    def decode_message(message: Any) -> list[Image]:
        return [image.load() for image in decoder.add_message(message)]

    for name, messages in image_messages.items():
        yield name, measure_cpu_time(decode_message, messages * 2)
    depth_payloads = {
        "RVL": [struct.pack("<II", *SIZE) + encode_rvl(depth) for depth in depths],
        "PNG": [cv2.imencode(".png", depth)[1].tobytes() for depth in depths],
    }
    for name, payloads in depth_payloads.items():
        format_name = f"16UC1; compressedDepth {name.lower()}"
        messages = [make_compressed_message(format_name, bytes(12) + data) for data in payloads]
        yield f"{name} depth", measure_cpu_time(decode_depth, messages * 10)


def main() -> None:
    cv2.setNumThreads(1)
    random, frames = np.random.default_rng(0), list(make_scene_recording(FRAME_COUNT, SIZE).frames)
    images = [
        np.asarray(cv2.add(f.load_image(), random.integers(0, 6, (*SIZE[::-1], 3), "u1")), np.uint8)
        for f in frames
    ]
    depths = []
    for frame in frames[:DEPTH_FRAME_COUNT]:
        depth = frame.load_depth() if frame.load_depth else None
        assert depth is not None
        noisy_depth = (depth + random.normal(0, DEPTH_NOISE_MM, depth.shape)).clip(0, 65535)
        is_valid = (depth > 0) & (random.random(depth.shape) > HOLE_FRACTION)
        depths.append((noisy_depth * is_valid).astype(np.uint16))
    tracker = create_tracker(device="cpu", threads=1)
    tracker.init(images[0], frames[0].true_box or ())
    tracker_ms = measure_cpu_time(tracker.update, images[1:])
    print(f"{'tracker':12} {tracker_ms:5.1f} ms")
    for name, decoder_ms in measure_decoders(images, depths):
        load = (decoder_ms + tracker_ms) / FRAME_PERIOD_MS
        print(f"{name:12} {decoder_ms:5.1f} ms; with the tracker, {load:.0%} of a core at 30 Hz")


if __name__ == "__main__":
    main()
