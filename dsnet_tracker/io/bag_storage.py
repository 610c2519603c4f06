"""Opening one storage file of a bag: MCAP, SQLite or ROS 1, optionally compressed with zstd."""

import shutil
import sqlite3
from collections.abc import Callable, Collection, Iterator
from contextlib import ExitStack, closing
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any, NamedTuple

from rosbags import rosbag1
from rosbags.interfaces import MessageDefinitionFormat
from rosbags.rosbag2.storage_mcap import McapReader, Schema

from dsnet_tracker.core.files import attribute_os_errors
from dsnet_tracker.io.compression import import_zstd

STORAGE_SUFFIXES = (".bag", ".db3", ".mcap", ".db3.zstd", ".mcap.zstd")


class Channel(NamedTuple):
    """The messages of one type on one topic in one file."""

    topic: str
    message_type: str
    definition: str
    """The type's .msg text, with its dependencies; empty if the file has none."""
    message_count: int


class Storage(NamedTuple):
    """An opened storage file."""

    channels: dict[int, Channel]
    """By id. Channels in a serialization other than ROS's own are omitted."""
    read_messages: Callable[[Collection[int]], Iterator[tuple[int, int, bytes]]]
    """Yields (channel id, receive time, serialized message) for the given ids, in time order."""
    start_time: int
    end_time: int
    """Nanoseconds, as `start_time`."""


def open_storage(path: Path, stack: ExitStack) -> Storage:
    """Open a file by its suffix; `stack` closes it. Corruption can raise any exception."""
    if path.suffix == ".zstd":
        decompressed_path = Path(stack.enter_context(TemporaryDirectory()), path.stem)
        with (
            attribute_os_errors(decompressed_path),
            import_zstd().open(path) as source,
            decompressed_path.open("wb") as destination,
        ):
            shutil.copyfileobj(source, destination)
        path = decompressed_path
    if path.suffix == ".db3":
        return _open_sqlite(path, stack)
    if path.suffix == ".bag":
        reader = stack.enter_context(rosbag1.Reader(path))
        return _wrap_reader(reader, reader.start_time, reader.end_time)
    mcap_reader = McapReader(path)
    mcap_reader.schemas = _SchemaTable()
    mcap_reader.open()
    stack.callback(mcap_reader.close)
    return _wrap_reader(mcap_reader, mcap_reader.metadata.start_time, mcap_reader.metadata.end_time)


class _SchemaTable(dict[int, Schema]):
    """Stores all but .msg schemas as absent: rosbags raises on encodings such as "unknown"."""

    def __setitem__(self, key: int, schema: Schema) -> None:
        is_supported = schema.encoding == "ros2msg"
        super().__setitem__(key, schema if is_supported else schema._replace(encoding="", data=""))


def _wrap_reader(reader: Any, start_time: int, end_time: int) -> Storage:
    channels = {
        connection.id: Channel(
            connection.topic,
            connection.msgtype,
            connection.msgdef.data * (connection.msgdef.format is MessageDefinitionFormat.MSG),
            connection.msgcount,
        )
        for connection in reader.connections
        if getattr(connection.ext, "serialization_format", "cdr") == "cdr"
    }

    def read_messages(channel_ids: Collection[int]) -> Iterator[tuple[int, int, bytes]]:
        connections = [each for each in reader.connections if each.id in channel_ids]
        for connection, receive_time, data in reader.messages(connections):
            yield connection.id, receive_time, data

    return Storage(channels, read_messages, start_time, end_time)


def _open_sqlite(path: Path, stack: ExitStack) -> Storage:
    """Query rosbag2's tables directly: rosbags raises on a definition encoded as "unknown"."""
    # `immutable` needs no write access, but would ignore the log that a killed recorder leaves.
    mode = "mode=ro" if path.with_name(f"{path.name}-wal").exists() else "immutable=1"
    uri = f"{path.absolute().as_uri()}?{mode}"
    database = stack.enter_context(closing(sqlite3.connect(uri, uri=True)))
    definitions = {}
    if database.execute("PRAGMA table_info(message_definitions)").fetchall():  # Since Iron.
        query = "SELECT topic_type, encoded_message_definition FROM message_definitions"
        definitions = dict(database.execute(f"{query} WHERE encoding = 'ros2msg'"))
    counts = dict(database.execute("SELECT topic_id, count(*) FROM messages GROUP BY topic_id"))
    topics = database.execute(
        "SELECT id, name, type FROM topics WHERE serialization_format = 'cdr'"
    )
    channels = {
        topic_id: Channel(name, type_name, definitions.get(type_name, ""), counts.get(topic_id, 0))
        for topic_id, name, type_name in topics
    }
    query = "SELECT min(timestamp), max(timestamp) FROM messages"
    start_time, end_time = database.execute(query).fetchone()

    def read_messages(channel_ids: Collection[int]) -> Iterator[tuple[int, int, bytes]]:
        placeholders = ",".join("?" * len(channel_ids))
        return database.execute(
            "SELECT topic_id, timestamp, data FROM messages "
            f"WHERE topic_id IN ({placeholders}) ORDER BY timestamp",
            tuple(channel_ids),
        )

    return Storage(channels, read_messages, start_time or 0, end_time or 0)
