"""The `dsnet-tracker` command. Commands import what is heavy only when they run."""

import os
import signal
import sys
from typing import Annotated

import typer

import dsnet_tracker
from dsnet_tracker.cli.benchmark import benchmark
from dsnet_tracker.cli.calibrate import calibrate
from dsnet_tracker.cli.channels import channels
from dsnet_tracker.cli.evaluate import evaluate
from dsnet_tracker.cli.export import export
from dsnet_tracker.cli.make_bag import make_bag
from dsnet_tracker.cli.score import score
from dsnet_tracker.cli.track import track
from dsnet_tracker.cli.train import train
from dsnet_tracker.core.errors import DSNetError

app = typer.Typer(
    no_args_is_help=True,
    add_completion=False,
    pretty_exceptions_enable=False,
    rich_markup_mode=None,
    context_settings={"help_option_names": ["-h", "--help"], "max_content_width": 100},
)
app.command()(track)
app.command()(evaluate)
app.command()(score)
app.command()(benchmark)
app.command()(calibrate)
app.command()(make_bag)
app.command()(export)
app.command()(train)
app.command()(channels)


def _print_version(is_requested: bool) -> None:
    if is_requested:
        print(dsnet_tracker.__version__)
        raise typer.Exit


@app.callback()
def _parse_global_options(
    version: Annotated[
        bool, typer.Option("--version", callback=_print_version, help="Print the version.")
    ] = False,
) -> None:
    """Follow anything that was shown once, and know when it is gone."""


def main() -> None:
    # `ros2 launch` and job schedulers send SIGTERM, and a closed terminal SIGHUP: clean up as on
    # Ctrl-C. A signal that is ignored, as SIGHUP is under `nohup`, stays ignored.
    for name in ("SIGTERM", "SIGHUP"):
        if hasattr(signal, name) and signal.getsignal(signal.Signals[name]) != signal.SIG_IGN:
            signal.signal(signal.Signals[name], signal.default_int_handler)
    # OpenCV and FFmpeg would log every error that we already report in one line.
    os.environ.setdefault("OPENCV_LOG_LEVEL", "SILENT")
    os.environ.setdefault("OPENCV_FFMPEG_LOGLEVEL", "-8")
    try:
        app(prog_name="dsnet-tracker")
    except DSNetError as error:
        sys.exit(f"error: {' '.join(str(error).splitlines())}")
    except OSError as error:
        sys.exit(
            f"error: {error.filename}: {error.strerror}" if error.filename else f"error: {error}"
        )


if __name__ == "__main__":
    main()
