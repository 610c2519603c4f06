"""The options that several commands share. Launch files pass values as environment variables."""

import functools
import inspect
import re
from collections.abc import Callable, Sequence
from dataclasses import asdict, dataclass, fields, is_dataclass
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

import typer

from dsnet_tracker.core.errors import InputError
from dsnet_tracker.core.results import Box
from dsnet_tracker.trackers.registry import DEFAULT_TRACKER, TRACKERS

if TYPE_CHECKING:
    from dsnet_tracker.io.bag_topics import Topics
    from dsnet_tracker.pipeline.tracker_specs import TrackerSpec


def make_option(name: str, help_text: str, metavar: str | None = None, **keywords: Any) -> Any:
    """The option `--some-name`, which the environment variable DSNET_SOME_NAME also sets."""
    variable = "DSNET_" + name.upper().replace("-", "_")
    return typer.Option(f"--{name}", help=help_text, metavar=metavar, envvar=variable, **keywords)


TRACKER_CHOICES = (
    f"{', '.join(TRACKERS)}; OpenCV's csrt, kcf, nano or vit; or a tracker's YAML file."
)

Trackers = Annotated[
    list[str] | None,
    make_option("tracker", f"{TRACKER_CHOICES} Repeatable. [default: {DEFAULT_TRACKER}]", "NAME"),
]
Config = Annotated[Path | None, make_option("config", "YAML file of tracker settings.", "FILE")]
Overrides = Annotated[
    list[str] | None, make_option("set", "Override one tracker setting. Repeatable.", "NAME=VALUE")
]
Weights = Annotated[
    Path | None, make_option("weights", "A model in place of the shipped one.", "FILE")
]
Device = Annotated[str, make_option("device", "auto, cpu, cuda or cuda:N.", "NAME")]
Output = Annotated[Path, make_option("output", "Directory for results and the report.", "DIR")]
Sequences = Annotated[
    list[str] | None, make_option("sequence", "Only this sequence or video. Repeatable.", "NAME")
]


@dataclass(frozen=True)
class TrackerOptions:
    """How the trackers of a run are configured."""

    config: Config = None
    overrides: Overrides = None
    weights: Weights = None
    device: Device = "auto"
    threads: Annotated[
        int, make_option("threads", "CPU threads for each tracker.", "N", min=1, max=256)
    ] = 1
    peer_models: Annotated[
        Path | None,
        make_option("peer-models", "Directory with the ONNX files of nano and vit.", "DIR"),
    ] = None

    def parse_specs(self, names: Sequence[str] | None) -> list["TrackerSpec"]:
        """A spec for each `--tracker` value; with none, for the configured or default tracker."""
        from dsnet_tracker.pipeline.tracker_specs import TrackerSpec, parse_tracker_specs

        template = TrackerSpec(
            "", "", {}, self.weights, self.device, self.threads, self.peer_models
        )
        return parse_tracker_specs(names or (), self.config, self.overrides or (), template)


@dataclass(frozen=True)
class DatasetOptions:
    """Which runs are made on a dataset."""

    protocol: Annotated[
        str, make_option("protocol", "ope, tre, sre, cutaway or crowd.", "NAME")
    ] = "ope"
    subset: Annotated[str | None, make_option("subset", "OTB-2013, OTB-50 or OTB-100.", "NAME")] = (
        None
    )
    sequence: Sequences = None
    every: Annotated[int, make_option("every", "Take every Nth frame.", "N", min=1)] = 1
    got10k: Annotated[
        bool, make_option("got10k", "Name OTB's result files, and start Tiger1, as got10k does.")
    ] = False


@dataclass(frozen=True)
class ReplayOptions:
    """How any recording is replayed."""

    box: Annotated[
        str | None,
        make_option("box", "The target in the first frame, in 0-based pixels.", "X,Y,W,H"),
    ] = None
    give_up_after: Annotated[
        float | None,
        make_option(
            "give-up-after",
            "Drop a target that is lost this long; 0: never. [default: as the node]",
            "SECONDS",
        ),
    ] = None
    realtime: Annotated[
        float | None,
        make_option(
            "realtime",
            "Skip the frames that a robot tracking at this rate would miss.",
            "FPS",
            min=0.01,
        ),
    ] = None
    output_bag: Annotated[
        Path | None,
        make_option("output-bag", "Record the node's messages into this new bag.", "DIR"),
    ] = None


@dataclass(frozen=True)
class BagOptions:
    """What only a bag provides: topics, and the camera data from which poses are estimated."""

    image_topic: Annotated[str | None, make_option("image-topic", "Bag: the images.", "TOPIC")] = (
        None
    )
    camera_info_topic: Annotated[
        str | None, make_option("camera-info-topic", "Bag: their CameraInfo, or 'none'.", "TOPIC")
    ] = None
    depth_topic: Annotated[
        str | None, make_option("depth-topic", "Bag: depth aligned with them, or 'none'.", "TOPIC")
    ] = None
    depth_unit: Annotated[
        float | None,
        make_option(
            "depth-unit",
            "Bag: the length of one stored depth value. [default: by encoding]",
            "METRES",
        ),
    ] = None
    fixed_frame: Annotated[
        str | None,
        make_option(
            "fixed-frame", "Bag: the TF frame that does not move. [default: odom]", "FRAME"
        ),
    ] = None
    target_height: Annotated[
        float | None, make_option("target-height", "Bag: for range without depth.", "METRES")
    ] = None
    target_width: Annotated[
        float | None, make_option("target-width", "Bag: for range without depth.", "METRES")
    ] = None

    def get_topics(self, box: str | None = "none", pose: str | None = "none") -> "Topics":
        """The topics to read, given the values of the options for the truth topics."""
        from dsnet_tracker.io.bag_topics import Topics

        names = self.image_topic, self.camera_info_topic, self.depth_topic, box, pose
        return Topics(*("" if name == "none" else name for name in names))


def get_pipeline_settings(replay: ReplayOptions, bag: BagOptions) -> dict[str, float]:
    """The pipeline settings that the user has set."""
    values = asdict(replay) | asdict(bag)
    names = "give_up_after", "target_height", "target_width"
    return {name: values[name] for name in names if values[name] is not None}


def expand_option_groups(command: Callable[..., None]) -> Callable[..., None]:
    """Decorate a command so that typer sees each field of its dataclass parameters as an option."""
    parameters: list[inspect.Parameter] = []
    group_classes: dict[str, Any] = {}
    for name, parameter in inspect.signature(command).parameters.items():
        if is_dataclass(parameter.annotation):
            group_classes[name] = parameter.annotation
            parameters += (
                parameter.replace(name=field.name, annotation=field.type, default=field.default)
                for field in fields(parameter.annotation)
            )
        else:
            parameters.append(parameter)

    @functools.wraps(command)
    def run_command(**values: Any) -> None:
        groups = {
            name: group_class(*(values.pop(field.name) for field in fields(group_class)))
            for name, group_class in group_classes.items()
        }
        command(**values, **groups)

    parameters = [each.replace(kind=inspect.Parameter.KEYWORD_ONLY) for each in parameters]
    vars(run_command)["__signature__"] = inspect.Signature(parameters)
    run_command.__annotations__ = {each.name: each.annotation for each in parameters}
    return run_command


def parse_box(text: str | None) -> Box | None:
    if text is None:
        return None
    try:
        return Box(*map(float, re.split(r"[\s,;]+", text.strip("[]() "))))
    except (TypeError, ValueError):
        raise InputError(f"--box '{text}' is not four numbers x,y,w,h") from None


def reject_options(source_kind: str, *groups: Any, **values: Any) -> None:
    """Raise `InputError` if an option is set that has no effect on this kind of source.

    Args:
        source_kind: For the message, such as "a video".
        groups: Option groups, all of whose fields must be at their defaults, 0 or empty.
        values: Single options by name, which must be None or empty.
    """
    names = [name for name, value in values.items() if value]
    for group in groups:
        names += (f.name for f in fields(group) if getattr(group, f.name) not in (f.default, 0, ""))
    if names:
        raise InputError(f"--{names[0].replace('_', '-')} does not apply to {source_kind}")
