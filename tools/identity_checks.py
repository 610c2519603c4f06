"""Two measurements of a tracker's identity model that `evaluate` has no protocol for.

python -m tools.identity_checks lighting OTB          # a lasting change of exposure or colour
python -m tools.identity_checks saved-target CROWD    # save a person, and load them later
"""

import tempfile
from collections.abc import Callable
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, NamedTuple

import cv2
import numpy as np
import typer

from dsnet_tracker import Result, State, create_tracker
from dsnet_tracker.cli import options
from dsnet_tracker.cli.console import print_table
from dsnet_tracker.core.results import Image
from dsnet_tracker.datasets.mot import CrowdSequence
from dsnet_tracker.datasets.sequences import Sequence
from dsnet_tracker.evaluation import crowd
from dsnet_tracker.evaluation.scores import MIN_REDETECTION_IOU
from dsnet_tracker.evaluation.selection import select_sequences
from dsnet_tracker.geometry.boxes import compute_iou
from dsnet_tracker.io.images import read_image
from dsnet_tracker.trackers.presence.illumination import remove_color

if TYPE_CHECKING:
    from dsnet_tracker.trackers.base import Tracker

LIGHTING_VIDEOS = ("Woman", "Basketball", "David", "Crossing", "Lemming")
CHANGE_INDEX = 40
CHECK_INDEX = CHANGE_INDEX + 15

SAVE_INDEX = 10
LOAD_INDEX = SAVE_INDEX + 60
SEARCH_FRAME_COUNT = 30
MIN_VISIBLE_FRAME_COUNT = 10
"""A person is still visible if this many search frames count towards the crowd recall."""

app = typer.Typer(help=__doc__, add_completion=False, rich_markup_mode=None)


def apply_gains(gains: tuple[float, float, float], image: Image) -> Image:
    """Multiply the B, G and R channels by `gains`, with saturation."""
    return np.asarray(cv2.transform(image, np.diag(gains)), np.uint8)


LIGHTING_CHANGES: dict[str, Callable[[Image], Image]] = {
    "gain 0.3": partial(apply_gains, (0.3, 0.3, 0.3)),
    "gain 2.2": partial(apply_gains, (2.2, 2.2, 2.2)),
    "warm": partial(apply_gains, (0.7, 1.0, 1.3)),
    "grey": remove_color,
}
EXTRA_LIGHTING_CHANGES: dict[str, Callable[[Image], Image]] = {
    "unchanged": partial(apply_gains, (1.0, 1.0, 1.0)),
    "cool": partial(apply_gains, (1.3, 1.0, 0.7)),
    "green": partial(apply_gains, (0.8, 1.25, 0.8)),
    "magenta": partial(apply_gains, (1.2, 0.75, 1.2)),
}


class SavedTargetOutcome(NamedTuple):
    """What a new tracker did in the search frames after loading the target."""

    is_visible: bool
    is_found: bool
    """TRACKING on the person in at least one frame."""
    took_other_person: bool
    """TRACKING on someone else in at least one frame."""


def run_lighting_case(
    tracker: "Tracker", sequence: Sequence, change: Callable[[Image], Image]
) -> Result:
    """The result in frame `CHECK_INDEX`, with `change` applied from frame `CHANGE_INDEX` on."""
    tracker.init(read_image(sequence.frames[0]), sequence.boxes[0])
    for index in range(1, CHECK_INDEX + 1):
        image = read_image(sequence.frames[index])
        result = tracker.update(change(image) if index >= CHANGE_INDEX else image)
    return result


def run_saved_target_case(
    make_tracker: Callable[[], "Tracker"], sequence: CrowdSequence, path: Path
) -> SavedTargetOutcome:
    """Track up to `SAVE_INDEX` and save to `path`; load into a new tracker at `LOAD_INDEX`."""
    tracker = make_tracker()
    tracker.init(read_image(sequence.frames[0]), sequence.boxes[0])
    for index in range(1, SAVE_INDEX + 1):
        tracker.update(read_image(sequence.frames[index]))
    tracker.save_target(path)
    tracker = make_tracker()
    tracker.load_target(path)
    visible_count, is_found, took_other_person = 0, False, False
    for index in range(LOAD_INDEX, min(LOAD_INDEX + SEARCH_FRAME_COUNT, len(sequence.frames))):
        box, _, state = tracker.update(read_image(sequence.frames[index]))
        visible_count += sequence.compute_visibility(index) >= crowd.MIN_RECALL_VISIBILITY
        if state is State.TRACKING:
            is_found |= bool(compute_iou(box, sequence.boxes[index]) > crowd.MIN_RECALL_IOU)
            took_other_person |= crowd.is_on_other_person(sequence, index, np.array(box))
    return SavedTargetOutcome(visible_count >= MIN_VISIBLE_FRAME_COUNT, is_found, took_other_person)


def _make_tracker_factory(
    name: str | None, tracker_options: options.TrackerOptions
) -> Callable[[], "Tracker"]:
    (spec,) = tracker_options.parse_specs([name] if name else None)
    return partial(
        create_tracker, spec.tracker, spec.device, spec.threads, spec.weights, **spec.settings
    )


@app.command("lighting")
@options.expand_option_groups
def check_lighting(
    dataset: Path,
    *,
    tracker: str | None = None,
    sequence: options.Sequences = None,
    extra: Annotated[bool, typer.Option(help="Add other colour casts, and no change.")] = False,
    tracker_options: options.TrackerOptions,
) -> None:
    """Count the cases that are TRACKING on the target 15 frames after a lighting change."""
    instance = _make_tracker_factory(tracker, tracker_options)()
    changes = LIGHTING_CHANGES | (EXTRA_LIGHTING_CHANGES if extra else {})
    rows, passed_count = [], 0
    for each in select_sequences([dataset], sequence or LIGHTING_VIDEOS).sequences:
        if len(each.boxes) <= CHECK_INDEX or not each.present[CHECK_INDEX]:
            continue
        rows.append([each.name])
        for change in changes.values():
            result = run_lighting_case(instance, each, change)
            iou = compute_iou(result.box, each.boxes[CHECK_INDEX])
            has_passed = result.state is State.TRACKING and iou > MIN_REDETECTION_IOU
            passed_count += bool(has_passed)
            rows[-1].append(f"{'' if has_passed else 'FAILED '}{result.state.value} {iou:.2f}")
    print_table(["State and IoU", *changes], rows)
    print(f"TRACKING on the target: {passed_count} of {len(rows) * len(changes)} cases")


@app.command("saved-target")
@options.expand_option_groups
def check_saved_target(
    dataset: Path,
    *,
    tracker: str | None = None,
    sequence: options.Sequences = None,
    tracker_options: options.TrackerOptions,
) -> None:
    """Save each person of the crowd protocol, and search for them 60 frames later."""
    make_tracker = _make_tracker_factory(tracker, tracker_options)
    groups: dict[str, dict[str, SavedTargetOutcome]] = {}
    with tempfile.TemporaryDirectory() as directory:
        for each in crowd.load_crowd_sequences(dataset, sequence or ()):
            if len(each.frames) >= LOAD_INDEX + MIN_VISIBLE_FRAME_COUNT:
                outcome = run_saved_target_case(make_tracker, each, Path(directory, each.name))
                groups.setdefault(each.video, {})[each.name] = outcome
    outcomes = {name: outcome for group in groups.values() for name, outcome in group.items()}

    def format_fraction(flags: list[bool]) -> str:
        return f"{sum(flags)} of {len(flags)}" + (f" ({np.mean(flags):.1%})" if flags else "")

    rows = (
        (
            video,
            format_fraction([each.is_found for each in group.values() if each.is_visible]),
            format_fraction([each.took_other_person for each in group.values()]),
        )
        for video, group in (groups | {"All": outcomes}).items()
    )
    print_table(["", "Found, of those still visible", "Someone else taken"], rows)
    print("Not found:", *(n for n, each in outcomes.items() if each.is_visible > each.is_found))
    print("Someone else taken:", *(n for n, each in outcomes.items() if each.took_other_person))


if __name__ == "__main__":
    app()
