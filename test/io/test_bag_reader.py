import contextlib
import itertools
import re
import shutil
import sqlite3
import tracemalloc

import cv2
import numpy as np
import pytest
from bag_files import (
    MCAP,
    SQLITE,
    generate_image_entries,
    make_depth_message,
    make_header,
    read_pixel_values,
    write_bag,
)
from rosbags import rosbag1
from rosbags.rosbag2 import storage_mcap
from rosbags.typesys import Stores, get_typestore

from dsnet_tracker.core.errors import InputError
from dsnet_tracker.io.bag_topics import Topics
from dsnet_tracker.io.bags import is_bag, open_bag
from dsnet_tracker.io.message_definitions import register_external_types
from dsnet_tracker.messages.conversion import get_message_typestore, make_message


def execute_sql(path, script):
    with contextlib.closing(sqlite3.connect(path)) as database:
        database.executescript(script)


@pytest.mark.parametrize(
    ("storage", "compression"),
    [*itertools.product([MCAP, SQLITE], ["NONE", "FILE", "MESSAGE"]), (MCAP, "STORAGE")],
)
def test_directory_and_lone_file_open_for_every_storage(tmp_path, storage, compression):
    bag = write_bag(tmp_path / "run.bag", generate_image_entries(range(4)), storage, compression)
    bag = bag.rename(tmp_path / "run #1?.bag")
    metadata = (bag / "metadata.yaml").read_text()
    (bag / "metadata.yaml").write_text(re.sub("(storage_identifier:).*", r'\1 ""', metadata))
    for path in bag, *bag.glob("run.*"):
        assert is_bag(path)
        assert read_pixel_values(path) == [0, 1, 2, 3]


def test_split_ros2_bag_is_one_recording_and_errors_name_the_file(tmp_path):
    bag = write_bag(tmp_path / "run_0", generate_image_entries([0, 1]))
    shutil.copy(write_bag(tmp_path / "run_1", generate_image_entries([2, 3])) / "run_1.mcap", bag)
    text = (bag / "metadata.yaml").read_text().replace("message_count: 2", "message_count: 4")
    (bag / "metadata.yaml").write_text(text)
    with pytest.raises(InputError, match="truncated: it holds 2 of its 4 images"):
        read_pixel_values(bag)
    (bag / "metadata.yaml").write_text(text.replace("- run_0.mcap", "- run_0.mcap\n  - run_1.mcap"))
    assert read_pixel_values(bag) == [0, 1, 2, 3]
    assert read_pixel_values(bag / "run_1.mcap") == [2, 3]
    (bag / "run_1.mcap").write_bytes((bag / "run_1.mcap").read_bytes()[:-100])
    with pytest.raises(InputError, match=r"run_1\.mcap is damaged, truncated"):
        read_pixel_values(bag)
    (bag / "run_1.mcap").unlink()
    with pytest.raises(InputError, match=r"run_1\.mcap is listed in metadata"):
        read_pixel_values(bag)


def test_split_compressed_ros1_bag_with_jpeg_images(tmp_path):
    store, type_name = get_typestore(Stores.ROS1_NOETIC), "sensor_msgs/msg/CompressedImage"
    for part in (9, 10):
        writer = rosbag1.Writer(tmp_path / f"run_{part}.bag")
        writer.set_compression(writer.CompressionFormat.LZ4)
        with writer:
            stamp = store.types["builtin_interfaces/msg/Time"](part, 0)
            header = store.types["std_msgs/msg/Header"](0, stamp, "")
            data = cv2.imencode(".jpg", np.full((8, 8), part, np.uint8))[1].ravel()
            message = store.serialize_ros1(store.types[type_name](header, "", data), type_name)
            connection = writer.add_connection("/image/compressed", type_name, typestore=store)
            writer.write(connection, part * 10**9, message)
    assert read_pixel_values(tmp_path) == [9, 10]
    (tmp_path / "run_10.bag").rename(tmp_path / "another.bag")
    with pytest.raises(InputError, match="several bags"):
        read_pixel_values(tmp_path)


@pytest.mark.parametrize("storage", [MCAP, SQLITE])
@pytest.mark.parametrize("compression", ["NONE", "FILE"])
def test_truncated_bag_error_names_file(tmp_path, storage, compression):
    bag = write_bag(tmp_path / "run", generate_image_entries(range(20)), storage, compression)
    file = next(bag.glob("run.*"))
    file.write_bytes(file.read_bytes()[: file.stat().st_size // 2])
    with pytest.raises(InputError, match=r"run\..* truncated"):
        read_pixel_values(bag)


@pytest.mark.parametrize("storage", [MCAP, SQLITE])
@pytest.mark.parametrize(
    ("encoding", "definition"),
    [("unknown", ""), ("ros2msg", "int64 a\n---\nint64 sum\n"), ("ros2idl", "not idl")],
    ids=["unknown", "service", "idl"],
)
def test_topic_without_usable_definition_is_ignored(
    tmp_path, monkeypatch, storage, encoding, definition
):
    write_schema = storage_mcap.write_schema

    def write_modified_schema(file, schema):
        modified = schema._replace(encoding=encoding, data=definition)
        write_schema(file, modified if "Float32" in schema.name else schema)

    monkeypatch.setattr(storage_mcap, "write_schema", write_modified_schema)
    event = "/add/_service_event", 0, make_message("std_msgs/msg/Float32", 1.0)
    bag = write_bag(tmp_path / "run", [event, *generate_image_entries(range(3))], storage)
    if storage is SQLITE:
        execute_sql(
            bag / "run.db3",
            f"UPDATE message_definitions SET encoding = '{encoding}', "
            f"encoded_message_definition = '{definition}' WHERE topic_type LIKE '%Float32'",
        )
    assert read_pixel_values(bag) == [0, 1, 2]


def test_humble_sqlite_bag_gives_vision_msgs_truth(tmp_path):
    register_external_types(get_message_typestore())
    center = make_message(
        "vision_msgs/msg/Pose2D", make_message("vision_msgs/msg/Point2D", 20, 30), 0
    )
    box = make_message("vision_msgs/msg/BoundingBox2D", center, 10, 20)
    detection = make_message("vision_msgs/msg/Detection2D", make_header(0), [], box, "")
    entries = list(generate_image_entries(range(4)))
    for index, detections in enumerate([[detection], [], [detection] * 2]):
        message = make_message("vision_msgs/msg/Detection2DArray", make_header(index), detections)
        entries.append(("/detections", 100 * index, message))
    bag = write_bag(tmp_path / "run", entries, SQLITE)
    execute_sql(
        bag / "run.db3", "DROP TABLE message_definitions; UPDATE schema SET schema_version=3"
    )
    with open_bag(bag, Topics(box="/detections")) as (recording, _):
        assert next(recording.frames).true_box == (15, 20, 10, 20)
        assert np.isnan(next(recording.frames).true_box).all()
        with pytest.raises(InputError, match="2 detections"):
            next(recording.frames)


def test_real_bags_open(shared_data):
    ros1_bag = shared_data / "bags/t265_ros1.bag"
    with pytest.raises(InputError, match=r"--image-topic: /camera/fisheye1/\w+, /camera/fisheye2"):
        read_pixel_values(ros1_bag)
    assert len(read_pixel_values(ros1_bag, image="camera/fisheye2/image_raw")) == 3
    assert len(read_pixel_values(shared_data / "bags/tiny_ros2")) == 3


@pytest.mark.parametrize("storage", [MCAP, SQLITE])
def test_peak_memory_is_constant_for_tenfold_length(tmp_path, storage):
    peaks = []
    for frame_count in (40, 400):
        # Depth that stops keeps every image queued for the maximum delay.
        images = generate_image_entries(range(frame_count), shape=(240, 320))
        entries = itertools.chain([("/depth", 0, make_depth_message(0))], images)
        with open_bag(write_bag(tmp_path / str(frame_count), entries, storage)) as (recording, _):
            tracemalloc.start()
            assert sum(1 for _ in recording.frames) == frame_count
            peaks.append(tracemalloc.get_traced_memory()[1])
            tracemalloc.stop()
    assert peaks[1] < 1.1 * peaks[0]
