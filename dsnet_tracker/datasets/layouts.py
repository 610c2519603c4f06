"""The directory layouts of the supported datasets."""

import re
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import NamedTuple
from xml.etree import ElementTree

import numpy as np
from numpy.typing import NDArray

from dsnet_tracker.core.errors import InputError
from dsnet_tracker.datasets.box_files import BOX_COLUMNS, mask_empty_boxes, parse_box, read_boxes
from dsnet_tracker.datasets.mot import read_mot_directory
from dsnet_tracker.datasets.sequences import Sequence
from dsnet_tracker.io.images import IMAGE_SUFFIXES, FramePaths, is_image_name
from dsnet_tracker.io.tables import read_rows

OTB_LABELLED_RANGES = {
    "david": (300, 770),
    "diving": (1, 215),
    "football1": (1, 74),
    "freeman3": (1, 460),
    "freeman4": (1, 283),
}
"""The first and last frame number of the OTB videos that are labelled only in part."""

_BOX_FILE = re.compile(r"groundtruth(?:_rect)?(?:\.([0-9]+))?\.(?:txt|csv)", re.IGNORECASE)
_ABSENCE_FILES = ("absence.label", "full_occlusion.txt", "out_of_view.txt")


class Layout(NamedTuple):
    """A recognized directory: its reader, and the directories that the reader depends on."""

    read: Callable[[], list[Sequence]]
    directories: tuple[Path, ...]


def detect_layout(directory: Path, names: list[str]) -> Layout | None:
    """Return the layout of a directory with the entries `names`; None if it is no dataset."""
    if box_files := [name for name in names if _BOX_FILE.fullmatch(name)]:
        return Layout(
            lambda: _read_labelled_video(directory, sorted(box_files), names), (directory,)
        )
    if "img1" in names and (directory / "gt" / "gt.txt").is_file():
        return Layout(lambda: read_mot_directory(directory), (directory, directory / "gt"))
    if "boxes.csv" in map(str.lower, names) and any(map(is_image_name, names)):
        return Layout(lambda: read_stills(directory), (directory,))
    root, marker, relative_path = directory.as_posix().rpartition("/Data/VID/")
    labels = Path(root, "Annotations", "VID", relative_path)
    if marker and any(map(is_image_name, names)) and labels.is_dir():
        return Layout(lambda: _read_vid_snippet(directory, labels), (directory, labels))
    return None


def read_stills(directory: Path) -> list[Sequence]:
    """Return a one-frame sequence for each row (image, x, y, w, h; 0-based) of boxes.csv."""
    table_path = next(directory.glob("[bB][oO][xX][eE][sS].[cC][sS][vV]"), directory / "boxes.csv")
    images, values = [], []
    for location, (image, *fields) in read_rows(table_path, ("image", *BOX_COLUMNS)):
        if not image.lower().endswith(IMAGE_SUFFIXES):
            raise InputError(f"{location}: image is {image[:60]!r}; expected an image's file name")
        images.append(image)
        values.append(parse_box(fields, location))
    boxes, frames = (
        mask_empty_boxes(np.reshape(values, (-1, 4))),
        FramePaths.from_names(directory, images),
    )
    return [
        Sequence(f"{Path(image).stem}-{row}", frames[row : row + 1], boxes[row : row + 1], image, 0)
        for row, image in enumerate(images)
        if not np.isnan(boxes[row, 0])
    ]


def _read_labelled_video(directory: Path, box_files: list[str], names: list[str]) -> list[Sequence]:
    """Read OTB or LaSOT (frames in img/, 1-based), or GOT-10k (beside the labels, 0-based)."""
    if directory.name.startswith("GOT-10k_Test"):
        return []  # Only their first frames are labelled.
    image_directory = next((name for name in names if name.lower() == "img"), "")
    frames = FramePaths.from_directory(directory / image_directory)
    origin = 0 if "absence.label" in names else 1
    video = directory.name if origin == 0 else re.sub(r"(?<=.)_[0-9]+$", "", directory.name)
    sequences: dict[str, Sequence] = {}
    for box_file in box_files:
        boxes = read_boxes(directory / box_file, origin)
        if len(boxes) == 0 and len(box_files) > 1:
            continue  # OTB's Human4 has an empty file for a first target.
        labelled = _select_labelled_frames(frames, len(boxes), directory / box_file)
        for flag_file in set(_ABSENCE_FILES).intersection(names):
            boxes[_read_flags(directory / flag_file, len(boxes)) != 0] = np.nan
        if "cover.label" in names:  # The visible fraction in steps, from 0 (hidden) to 8.
            boxes[_read_flags(directory / "cover.label", len(boxes)) == 0] = np.nan
        name = directory.name + _BOX_FILE.sub(lambda m: f"-{m[1]}" if m[1] else "", box_file)
        if name in sequences:
            raise InputError(
                f"{directory} has two box files for one target: {', '.join(box_files)}"
            )
        sequences[name] = Sequence(name, labelled, boxes, video, origin)
    return list(sequences.values())


def _select_labelled_frames(frames: FramePaths, count: int, box_file: Path) -> FramePaths:
    """Return the frames that the `count` boxes of `box_file` belong to."""
    first, last = OTB_LABELLED_RANGES.get(box_file.parent.name.lower(), (0, -1))
    if count == last - first + 1 > 0:
        numbers = frames.get_frame_numbers()
        frames = FramePaths(frames.directory, frames.names[(first <= numbers) & (numbers <= last)])
    if len(frames) == count:
        return frames
    message = f"{box_file} has {count} boxes, but {frames.directory} has {len(frames)} frames"
    gaps = np.flatnonzero(np.diff(frames.get_frame_numbers()) > 1)
    if len(frames) < count and len(gaps):
        message += f": the frame after {frames[int(gaps[0])].name} is missing"
    elif len(frames):
        message += f" ({frames[0].name} to {frames[-1].name})"
    raise InputError(message)


def _read_flags(path: Path, count: int) -> NDArray[np.int64]:
    """Read one integer per frame, on one line (LaSOT) or on many (GOT-10k)."""
    flags = np.array(re.findall(rb"[0-9]{1,9}", path.read_bytes())).astype(np.int64)
    if len(flags) != count:
        raise InputError(f"{path} has {len(flags)} values for {count} frames")
    return flags


def _read_vid_snippet(directory: Path, labels: Path) -> list[Sequence]:
    """Read each track of an ILSVRC VID snippet, from its first box to its last."""
    frames = FramePaths.from_directory(directory)
    tracks: dict[int, NDArray[np.float64]] = {}
    for index, frame in enumerate(frames):
        for track, box in _read_vid_objects(labels / f"{frame.stem}.xml"):
            if track not in tracks:
                tracks[track] = np.full((len(frames), 4), np.nan)
            tracks[track][index] = box
    # A snippet's number is five digits for its video, then three for its index in that.
    video = re.sub(r"(?<=_[0-9]{5})[0-9]{3}$", "", directory.name)
    sequences = []
    for track, boxes in sorted(tracks.items()):
        sequence = Sequence(f"{directory.name}-{track}", frames, mask_empty_boxes(boxes), video, 0)
        if len(visible_indices := np.flatnonzero(sequence.present)):
            sequences.append(
                sequence.slice_frames(slice(visible_indices[0], visible_indices[-1] + 1))
            )
    return sequences


def _read_vid_objects(path: Path) -> Iterator[tuple[int, tuple[float, ...]]]:
    try:
        for item in ElementTree.parse(path).iterfind("object"):
            corners = (item.findtext(f"bndbox/{n}", "") for n in ("xmin", "ymin", "xmax", "ymax"))
            left, top, right, bottom = map(float, corners)
            # Both corners are pixels of the object.
            yield int(item.findtext("trackid", "")), (left, top, right - left + 1, bottom - top + 1)
    except (ElementTree.ParseError, ValueError) as error:
        raise InputError(f"{path} is not an ILSVRC VID annotation: {error}") from None
