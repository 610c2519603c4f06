import os
import time
from concurrent.futures import ThreadPoolExecutor

import pytest

from dsnet_tracker.runtime import graph_cache
from dsnet_tracker.runtime.graph_cache import load_graphs

GRAPHS = {"first": b"first graph", "second": b"second graph"}


class CountingExporter:
    def __init__(self, duration=0.0):
        self.duration, self.call_count = duration, 0

    def __call__(self):
        self.call_count += 1
        time.sleep(self.duration)
        return dict(GRAPHS)


@pytest.fixture(autouse=True)
def cache_directory(tmp_path, monkeypatch):
    monkeypatch.setenv("XDG_CACHE_HOME", str(tmp_path))
    return tmp_path / "dsnet_tracker" / "graphs"


def test_graphs_are_exported_once_for_each_key():
    exporter = CountingExporter()
    assert [load_graphs("step", key, exporter) for key in "aabab"] == [GRAPHS] * 5
    assert exporter.call_count == 2


def test_concurrent_starts_export_once():
    exporter = CountingExporter(duration=0.2)
    with ThreadPoolExecutor(4) as pool:
        assert (
            list(pool.map(lambda _: load_graphs("step", "a", exporter), range(4))) == [GRAPHS] * 4
        )
    assert exporter.call_count == 1


def test_no_damaged_or_truncated_entry_yields_wrong_graphs(cache_directory):
    exporter = CountingExporter()
    load_graphs("step", "a", exporter)
    (path,) = cache_directory.glob("*.zip")
    content = path.read_bytes()
    for index, byte in list(enumerate(content))[::3]:
        for damaged in (
            content[:index],
            content[:index] + bytes([byte ^ 0x41]) + content[index + 1 :],
        ):
            path.write_bytes(damaged)
            assert load_graphs("step", "a", exporter) == GRAPHS
    path.write_bytes(b"")
    load_graphs("step", "a", exporter)
    call_count = exporter.call_count
    assert load_graphs("step", "a", exporter) == GRAPHS
    assert exporter.call_count == call_count > len(content) / 3


def test_unwritable_cache_warns_and_returns_the_graphs(tmp_path, monkeypatch, caplog):
    (tmp_path / "file").touch()
    monkeypatch.setenv("XDG_CACHE_HOME", str(tmp_path / "file"))
    assert load_graphs("step", "a", CountingExporter()) == GRAPHS
    assert "set XDG_CACHE_HOME to a writable directory" in caplog.text


def test_least_recently_used_entry_is_evicted(cache_directory, monkeypatch):
    for age, name in enumerate(["unused", "used"]):
        load_graphs(name, "a", CountingExporter())
        (path,) = cache_directory.glob(f"{name}-*.zip")
        os.utime(path, (100 - age, 100 - age))
    monkeypatch.setattr(graph_cache, "MAX_CACHE_BYTES", 2 * path.stat().st_size)
    for name in "used", "new":
        load_graphs(name, "a", CountingExporter())
    assert {path.name.split("-")[0] for path in cache_directory.iterdir()} == {"used", "new"}
