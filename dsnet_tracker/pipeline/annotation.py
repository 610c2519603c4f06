"""Drawing of a report onto its image."""

import cv2
import numpy as np

from dsnet_tracker.core.results import Image, State
from dsnet_tracker.messages.reports import Report

_COLORS = {
    State.TRACKING: (80, 220, 60),
    State.UNCERTAIN: (0, 200, 255),
    State.LOST: (70, 70, 240),
}
_MARK_COLORS = ((255, 120, 0), (0, 255, 255), (0, 0, 255))


def draw_report(image: Image, report: Report) -> Image:
    """Return a BGR copy of `image` with each target's box, id, state, confidence and range.

    An asterisk marks the followed target.
    """
    rows, columns = image.shape[:2]
    canvas = np.array(
        np.broadcast_to(image.reshape(rows, columns, -1)[..., :3], (rows, columns, 3)), order="C"
    )
    scale, font = max(rows / 960, 0.35), cv2.FONT_HERSHEY_SIMPLEX
    thickness = max(round(3 * scale), 1)
    for target in report.targets:
        for points, mark_color in zip(target.marks, _MARK_COLORS, strict=False):
            for x, y in points.astype(int).tolist():
                cv2.circle(canvas, (x, y), thickness // 2, mark_color, cv2.FILLED)
        color, box = _COLORS[target.state], [round(value) for value in target.box]
        cv2.rectangle(canvas, box, color, 1 if target.state is State.LOST else thickness)
        name = f"{'*' * (target.id == report.followed_id)}{target.id} {target.label}".strip()
        text = f"{name} {target.state.name} {target.confidence:.2f}"
        if target.location:
            text += f" {np.linalg.norm(target.location.position):.2f} m"
        (text_width, text_height), baseline = cv2.getTextSize(text, font, scale, 1)
        left, top = (
            max(min(box[0], columns - text_width), 0),
            max(box[1] - text_height - baseline - thickness, 0),
        )
        cv2.rectangle(
            canvas, (left, top, text_width, text_height + baseline + thickness), color, cv2.FILLED
        )
        cv2.putText(
            canvas,
            text,
            (left, top + text_height + thickness),
            font,
            scale,
            (0, 0, 0),
            1,
            cv2.LINE_AA,
        )
    return canvas
