"""Selecting the sequences of an evaluation and their first frames, and naming the selection."""

import re
from collections import Counter, abc
from dataclasses import dataclass, field, replace
from pathlib import Path

from dsnet_tracker.core.errors import InputError
from dsnet_tracker.datasets.box_files import read_boxes
from dsnet_tracker.datasets.discovery import NoSequencesError, find_sequences
from dsnet_tracker.datasets.mot import CrowdSequence
from dsnet_tracker.datasets.sequences import Sequence
from dsnet_tracker.evaluation import otb


@dataclass(frozen=True)
class SequenceSelection:
    """The sequences to evaluate. The target is present in the first frame of each."""

    sequences: list[Sequence]
    available: list[Sequence]
    """All sequences of the datasets, selected or not."""
    dataset_name: str
    subset: str | None = None
    frame_stride: int = 1
    got10k: bool = False
    """Whether Tiger1's start and the result files' names are those of the got10k toolkit."""
    problems: list[str] = field(default_factory=list)
    """One message for each video that could not be read."""
    otb_names: frozenset[str] = frozenset()
    """The available sequences that are OTB's."""

    def describe_coverage(self, scored_names: abc.Set[str]) -> tuple[str, list[str]]:
        """A title for scores on these sequences, and the names that its set has but they lack."""
        is_otb = scored_names <= self.otb_names
        for name, members in otb.OTB_SUBSETS.items():
            if is_otb and members == scored_names and self.subset in (None, name):
                return name, []
        name = (self.subset or "OTB-100") if is_otb else self.dataset_name
        expected = otb.OTB_SUBSETS[name] if is_otb else {each.name for each in self.available}
        count = len(scored_names)
        if missing := sorted(expected - scored_names):
            return f"Partial: {count} of the {len(expected)} sequences of {name}", missing
        prefix = "Partial: " if self.problems else ""
        return f"{prefix}{count} sequence{'s' * (count != 1)} of {name}", []


def select_sequences(
    datasets: abc.Sequence[Path],
    names: abc.Collection[str] = (),
    subset: str | None = None,
    frame_stride: int = 1,
    got10k: bool = False,
    allow_box_files: bool = False,
) -> SequenceSelection:
    """Read the datasets and select sequences from them.

    Args:
        datasets: Directories, which are searched to any depth.
        names: The sequences or videos to keep; empty for all.
        subset: An OTB subset to keep, such as `OTB-2013` or `otb2013`.
        frame_stride: Keep one frame in this many.
        got10k: Start Tiger1 at its first frame, as the got10k toolkit does.
        allow_box_files: Also accept a directory of `<Sequence>.txt` files without images.
    """
    subset = subset and re.sub(r"^OTB-?", "OTB-", subset.upper()).replace("2015", "100")
    if subset is not None and subset not in otb.OTB_SUBSETS:
        raise InputError(f"unknown subset '{subset}': choose from {', '.join(otb.OTB_SUBSETS)}")
    errors: list[InputError] = []
    available, otb_names = [], set()
    for directory in datasets:
        for sequence in _read_dataset(directory, errors, allow_box_files):
            frame_count, start = len(sequence.boxes), int(sequence.present.argmax())
            if otb_name := otb.identify_otb_sequence(sequence.name, frame_count):
                otb_names.add(otb_name)
            if otb_name == "Tiger1" and frame_count == otb.OTB_FRAME_COUNTS[otb_name]:
                start = start if got10k else otb.TIGER1_START_INDEX
            sequence = replace(sequence, name=otb_name or sequence.name)
            if frame_count > start + frame_stride and sequence.present.any():
                available.append(sequence.slice_frames(slice(start, None, frame_stride)))
            elif not isinstance(sequence, CrowdSequence):  # People do enter in the last frame.
                message = f"{sequence.name} has no labelled target with a frame after it"
                errors.append(InputError(message))
    name_counts = Counter(sequence.name.lower() for sequence in available)
    if duplicates := [each.name for each in available if name_counts[each.name.lower()] > 1]:
        raise InputError(f"two sequences are named {duplicates[0]}, so their results would collide")
    members = otb.OTB_SUBSETS[subset] & otb_names if subset else None
    candidates = [each for each in available if members is None or each.name in members]
    return SequenceSelection(
        _filter_by_name(candidates, names, subset or "the data", errors),
        available,
        " + ".join(directory.resolve().name for directory in datasets),
        subset,
        frame_stride,
        got10k,
        # With `names`, an unreadable video was either not requested or has raised already.
        [] if names else [str(error) for error in errors],
        frozenset(otb_names),
    )


def _filter_by_name(
    sequences: list[Sequence], names: abc.Collection[str], scope: str, errors: list[InputError]
) -> list[Sequence]:
    requested = {otb.normalize_name(name) for name in names}
    keys = {each: set(map(otb.normalize_name, (each.name, each.video))) for each in sequences}
    selected = [each for each in sequences if not requested or requested & keys[each]]
    unknown = sorted(requested.difference(*keys.values()))
    if unknown or not selected:
        problem = f"no sequence '{unknown[0]}'" if unknown else "no sequence to evaluate"
        cause = f"; {errors[0]}" if errors else ""
        raise InputError(f"{problem} in {scope}{cause}")
    return selected


def _read_dataset(
    directory: Path, errors: list[InputError], allow_box_files: bool
) -> list[Sequence]:
    try:
        return find_sequences(directory, errors.append)
    except NoSequencesError:
        paths = sorted(directory.glob("*.txt"))
        if not (paths and allow_box_files):
            raise
    return [Sequence(path.stem, [], read_boxes(path), path.stem) for path in paths]
