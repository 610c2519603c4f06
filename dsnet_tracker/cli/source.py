"""Opening the SOURCE argument of `track` and `export`."""

from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from dsnet_tracker.cli import options
from dsnet_tracker.core.problems import ProblemLog
from dsnet_tracker.core.progress import ProgressObserver
from dsnet_tracker.io.bag_topics import describe_topics
from dsnet_tracker.io.bags import is_bag, open_bag
from dsnet_tracker.io.recordings import Recording, open_video_recording
from dsnet_tracker.messages.conversion import get_message_typestore


@contextmanager
def open_source(
    source: Path,
    bag_options: options.BagOptions,
    problems: ProblemLog,
    observer: ProgressObserver,
    box_topic: str | None = "none",
) -> Iterator[Recording]:
    """Open a bag, video, image directory or camera. A bag's selected topics are logged.

    `box_topic` is the topic of the true boxes: "none" for none, None for the default.
    """
    if not is_bag(source):
        options.reject_options("this source", bag_options)
        yield open_video_recording(source)
        return
    topics, typestore = bag_options.get_topics(box_topic), get_message_typestore()
    with open_bag(
        source,
        topics,
        problems.add,
        typestore,
        depth_unit=bag_options.depth_unit,
        fixed_frame=bag_options.fixed_frame,
    ) as (recording, selected_topics):
        observer.log_message(describe_topics(selected_topics))
        yield recording
