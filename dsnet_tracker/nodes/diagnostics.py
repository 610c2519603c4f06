"""Frame counts and timings, as a diagnostic status (REP 107)."""

import statistics
import time
from collections import deque

from diagnostic_msgs.msg import DiagnosticStatus, KeyValue

from dsnet_tracker.core.results import State
from dsnet_tracker.messages.reports import Report


class NodeDiagnostics:
    """The tracking thread writes, and the executor reads."""

    def __init__(self) -> None:
        self.received = self.processed = self.dropped = self.rejected = 0
        self.stale_reason = "no image has arrived yet"
        """Why no frames arrive; empty while they do."""
        self.transform_status = "no image has arrived yet"
        """Whether TF leads to the fixed frame."""
        self.report: Report | None = None
        self.timings: deque[tuple[float, float, float]] = deque(maxlen=1000)
        """Seconds for each frame: from stamp to publishing, in the tracker, and in the node."""
        self._previous = time.monotonic(), 0, 0

    def make_status(self, tracker: str, device: str) -> DiagnosticStatus:
        """Return the counts since the start, and the rate and times since the last call."""
        previous_time, processed, rejected = self._previous
        self._previous = time.monotonic(), self.processed, self.rejected
        timings = [self.timings.popleft() for _ in range(len(self.timings))]
        followed = self.report.followed if self.report else None
        values = {
            "state": followed.state.name if followed else "NONE",
            "targets": len(self.report.targets) if self.report else 0,
            "tracker": tracker,
            "device": device,
            "fixed_frame": self.transform_status,
            "rate_hz": f"{(self.processed - processed) / (self._previous[0] - previous_time):.1f}",
            "frames_received": self.received,
            "frames_processed": self.processed,
            "frames_dropped": self.dropped,
            "frames_rejected": self.rejected,
        }
        names = "latency_ms", "tracker_ms", "overhead_ms"
        for key, seconds in zip(names, zip(*timings, strict=True), strict=False):
            values[key] = f"{1000 * statistics.fmean(seconds):.3f}"
        if self.stale_reason:
            level, text = DiagnosticStatus.STALE, self.stale_reason
        elif self.rejected > rejected:
            level, text = DiagnosticStatus.WARN, "some images cannot be decoded"
        elif followed is None:
            level, text = DiagnosticStatus.OK, "no target is followed"
        elif followed.state is not State.TRACKING:
            level, text = DiagnosticStatus.WARN, f"the target is {followed.state.name}"
        elif followed.note:
            level, text = DiagnosticStatus.WARN, f"no pose: {followed.note}"
        else:
            level, text = DiagnosticStatus.OK, "tracking"
        pairs = [KeyValue(key=key, value=str(value)) for key, value in values.items()]
        return DiagnosticStatus(level=level, message=text, hardware_id=device, values=pairs)
