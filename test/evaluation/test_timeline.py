from types import SimpleNamespace

import cv2
import numpy as np

from dsnet_tracker.core.results import Box, Result, State
from dsnet_tracker.evaluation import timeline as timeline_module
from dsnet_tracker.evaluation.timeline import RecordingTimeline
from dsnet_tracker.io.recordings import RecordedFrame, index_to_stamp
from dsnet_tracker.messages.reports import Report, TargetState
from dsnet_tracker.pipeline.replay import ReplayStep

STATES = {"T": State.TRACKING, "U": State.UNCERTAIN, "L": State.LOST}


def build_timeline(states, notes=None):
    """Frames at 10 Hz from number 5 on. The grey level of each image is its index times 10."""
    timeline = RecordingTimeline()
    for index, letter in enumerate(states):
        result, note = Result(Box(1, 1, 4, 4), 1, STATES[letter]), (notes or {}).get(index, "")
        location = SimpleNamespace(position=(3, 0, 4)) if letter == "T" and not note else None
        target = TargetState(1, "", *result, location=location, note=note)
        image = np.full((48, 64, 3), 10 * index, np.uint8)
        frame = RecordedFrame(index_to_stamp(index, 10), image.copy)
        report = Report(frame.stamp, (64, 48), (target,), 1)
        timeline.add_step(ReplayStep(index + 5, frame, result, 0.01, image, report))
    return timeline


def test_loss_is_the_frame_in_which_tracking_ended_and_brief_uncertainty_is_none():
    events = build_timeline("TUTTUULULTTL").events
    assert [(event.is_loss, event.frame_number, round(event.seconds, 3)) for event in events] == [
        (True, 9, 0.4),
        (False, 14, 0.9),
        (True, 16, 1.1),
    ]
    snapshot = cv2.imdecode(np.frombuffer(events[0].jpeg, np.uint8), cv2.IMREAD_COLOR)
    assert snapshot[-1, -1].tolist() == [40] * 3


def test_snapshots_are_bounded_and_further_events_are_counted(monkeypatch):
    monkeypatch.setattr(timeline_module, "MAX_SNAPSHOT_COUNT", 3)
    timeline = build_timeline("TL" * 5)
    assert (len(timeline.events), timeline.event_count) == (3, 9)


def test_notes_that_differ_only_in_numbers_are_one_reason():
    notes = {1: "no CameraInfo", 2: "size gives 7.4 m", 3: "size gives 12 m"}
    timeline = build_timeline("TTTT", notes)
    assert timeline.withheld_poses == [("size gives 7.4 m", 7, 2), ("no CameraInfo", 6, 1)]
    np.testing.assert_array_equal(timeline.ranges, [5, np.nan, np.nan, np.nan])
