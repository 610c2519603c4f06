"""Reading the deserialized messages of a ROS 1 or ROS 2 bag, across its storage files."""

import heapq
import re
from collections import Counter
from collections.abc import Collection, Iterator
from contextlib import ExitStack, contextmanager
from functools import cache
from pathlib import Path, PurePath
from typing import Any, NamedTuple

from rosbags.typesys import Stores, get_types_from_msg, get_typestore
from rosbags.typesys.store import Typestore

from dsnet_tracker.core.errors import InputError
from dsnet_tracker.core.yaml_files import read_yaml
from dsnet_tracker.io.bag_storage import STORAGE_SUFFIXES, Channel, Storage, open_storage
from dsnet_tracker.io.compression import ZSTD_SIGNATURE, import_zstd
from dsnet_tracker.io.images import sort_naturally
from dsnet_tracker.io.message_definitions import register_external_types

_MAX_METADATA_BYTES = 2**23


class BagMessage(NamedTuple):
    """A deserialized message."""

    topic: str
    receive_time: int
    """Nanoseconds on the recorder's clock."""
    content: Any


def is_bag(path: Path) -> bool:
    """Return whether `path` is a storage file, a ROS 2 bag directory or one of a split bag."""
    if not path.is_dir():
        return path.name.endswith(STORAGE_SUFFIXES)
    return (path / "metadata.yaml").exists() or bool(_list_storage_files(path))


class BagReader:
    """An opened bag. A type's definition is parsed only if one of its messages is read."""

    def __init__(self, path: Path, stack: ExitStack, known_types: Typestore | None = None) -> None:
        """Open the bag until `stack` closes, or raise `InputError`.

        `known_types` serves types that the bag does not define. None: ROS's core types.
        """
        self.path, self._known_types = path, known_types
        self._storages: dict[Path, Storage] = {}
        files, stated_counts = _find_storage_files(path)
        for file in files:
            with _report_corruption(file):
                self._storages[file] = open_storage(file, stack)
        self.message_types: dict[str, str] = {}
        """The type of each topic that has messages."""
        self.message_counts = Counter[str]()
        for storage in self._storages.values():
            for topic, message_type, _, count in storage.channels.values():
                if count and self.message_types.setdefault(topic, message_type) == message_type:
                    self.message_counts[topic] += count
        # A count that the files do not reach reveals lost messages to the caller.
        self.message_counts |= stated_counts

    def get_duration(self) -> int:
        """Return the nanoseconds from the first receive time to the last."""
        storages = [each for each in self._storages.values() if each.end_time]
        if not storages:
            return 0
        return max(each.end_time for each in storages) - min(each.start_time for each in storages)

    def read_messages(self, topics: Collection[str]) -> Iterator[BagMessage]:
        """Yield the messages of `topics` in receive order. Corruption raises `InputError`."""
        # A file is not read before its start time, so memory does not grow with the file count.
        streams = (self._read_storage(*item, topics) for item in self._storages.items())
        merged = heapq.merge(*streams, key=lambda message: message.receive_time)
        return (message for message in merged if message.content is not None)

    def _read_storage(
        self, file: Path, storage: Storage, topics: Collection[str]
    ) -> Iterator[BagMessage]:
        typestores = {
            channel_id: self._get_typestore(channel)
            for channel_id, channel in storage.channels.items()
            if channel.topic in topics and channel.message_type == self.message_types[channel.topic]
        }
        if not typestores:
            return
        yield BagMessage("", storage.start_time, None)
        with _report_corruption(file):
            for channel_id, receive_time, data in storage.read_messages(typestores.keys()):
                topic, message_type, *_ = storage.channels[channel_id]
                if file.suffix == ".bag":
                    content = typestores[channel_id].deserialize_ros1(data, message_type)
                else:
                    if data.startswith(ZSTD_SIGNATURE):  # CDR starts with a zero byte.
                        data = import_zstd().decompress(data)
                    content = typestores[channel_id].deserialize_cdr(data, message_type)
                yield BagMessage(topic, receive_time, content)

    def _get_typestore(self, channel: Channel) -> Typestore:
        if typestore := _parse_definition(channel.message_type, channel.definition):
            return typestore
        self._known_types = self._known_types or get_typestore(Stores.ROS2_JAZZY)
        if channel.message_type not in self._known_types.types:
            register_external_types(self._known_types)
        if channel.message_type not in self._known_types.types:
            raise InputError(f"{self.path} lacks the definition of {channel.message_type}")
        return self._known_types


@cache
def _parse_definition(message_type: str, definition: str) -> Typestore | None:
    """Return a store for one type; None if the definition is absent, invalid or incomplete."""
    if not definition.strip():
        return None
    typestore = get_typestore(Stores.EMPTY)
    try:
        typestore.register(get_types_from_msg(definition, message_type))
        typestore.get_msgdef(message_type)
    except Exception:
        return None
    return typestore


@contextmanager
def _report_corruption(file: Path) -> Iterator[None]:
    try:
        yield
    except (
        Exception
    ) as error:  # Corruption surfaces as any error of three formats and their codecs.
        if isinstance(error, OSError) and error.filename:
            raise InputError(f"cannot read {file}: {error.strerror} ({error.filename})") from None
        raise InputError(f"{file} is damaged, truncated or not a bag: {error}") from None


def _list_storage_files(directory: Path) -> list[Path]:
    names = {file.name for file in directory.iterdir() if file.is_file()}
    # `ros2 bag play` leaves a decompressed copy beside each compressed file.
    names -= {f"{name}.zstd" for name in names}
    return [
        directory / name
        for name in sort_naturally(sorted(names))
        if name.endswith(STORAGE_SUFFIXES) and not name.startswith(".")
    ]


def _find_storage_files(path: Path) -> tuple[list[Path], Counter[str]]:
    """Return the storage files, and the message count of each topic if metadata.yaml has one."""
    if not path.exists():
        raise InputError(f"{path} does not exist")
    if not path.is_dir():
        return [path], Counter()
    if (metadata_path := path / "metadata.yaml").exists():
        return _read_metadata(metadata_path)
    files = _list_storage_files(path)
    part_numbers = {
        match[1] for file in files if (match := re.search(r"_(\d+)(\.[a-z]\w+)+$", file.name))
    }
    if len(files) > max(len(part_numbers), 1):
        raise InputError(f"{path} holds several bags: name one, such as {files[0].name}")
    return files, Counter()


def _read_metadata(metadata_path: Path) -> tuple[list[Path], Counter[str]]:
    """Read the file list and counts. The storage and compression follow from the files."""
    document, counts = read_yaml(metadata_path, _MAX_METADATA_BYTES), Counter[str]()
    try:
        metadata = document["rosbag2_bagfile_information"]
        names = metadata["relative_file_paths"]
        files = [metadata_path.with_name(PurePath(name).name) for name in names]
        for entry in metadata["topics_with_message_count"]:
            counts[entry["topic_metadata"]["name"]] = int(entry["message_count"])
    except (LookupError, TypeError, ValueError):
        raise InputError(
            f"{metadata_path} is not rosbag2 metadata: delete it, or run `ros2 bag reindex`"
        ) from None
    for file in files:
        if not file.exists():
            raise InputError(f"{file} is listed in metadata.yaml, but does not exist")
        if not file.name.endswith(STORAGE_SUFFIXES):
            raise InputError(f"{file} is not one of {', '.join(STORAGE_SUFFIXES)}")
    return files, counts
