"""Small bags for tests. Frame `index` has the pixel value `index` and the stamp 1 s + index/10."""

import numpy as np
from rosbags import rosbag2

from dsnet_tracker.io.bag_topics import Topics
from dsnet_tracker.io.bags import open_bag
from dsnet_tracker.messages import conversion

MILLISECOND = 10**6
MCAP, SQLITE = rosbag2.StoragePlugin.MCAP, rosbag2.StoragePlugin.SQLITE3


def make_header(index, frame_id="color", offset_ms=0):
    return conversion.make_header((1000 + 100 * index + offset_ms) * MILLISECOND, frame_id)


def make_depth_message(index, frame_id="color"):
    depth = np.full((48, 64), index, np.uint16)
    return conversion.make_image_message(depth, make_header(index, frame_id, 5))


def generate_image_entries(indices, shape=(48, 64)):
    for index in indices:
        image = np.full((*shape, 3), index % 256, np.uint8)
        yield "/cam/image", 100 * index, conversion.make_image_message(image, make_header(index))


def write_bag(path, entries, storage=MCAP, compression="NONE"):
    """Write (topic, receive time in milliseconds, message) entries, and return `path`."""
    writer, connections = rosbag2.Writer(path, version=8, storage_plugin=storage), {}
    writer.set_compression(rosbag2.CompressionMode[compression], rosbag2.CompressionFormat.ZSTD)
    with writer:
        for topic, time_ms, message in entries:
            if topic not in connections:
                connections[topic] = writer.add_connection(
                    topic, message.__msgtype__, typestore=conversion.get_message_typestore()
                )
            writer.write(connections[topic], time_ms * MILLISECOND, conversion.serialize(message))
    return path


def read_pixel_values(path, **topics):
    with open_bag(path, Topics(**topics)) as (recording, _):
        return [int(frame.load_image().flat[0]) for frame in recording.frames]
