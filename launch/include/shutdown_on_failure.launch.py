"""End the launch, with exit code 1, when one of this package's programs fails.

XML's `on_exit="shutdown"` makes a file unparsable on Humble, and exits with 0 after a failure.
"""

from pathlib import Path

from launch.actions import RegisterEventHandler, Shutdown
from launch.event_handlers import OnProcessExit
from launch.events.process import ProcessExited

from launch import LaunchContext, LaunchDescription


def handle_exit(event: ProcessExited, context: LaunchContext) -> Shutdown | None:
    program = Path(event.cmd[0])
    if program.parent.name != "dsnet_tracker" or context.is_shutdown:
        return None
    if event.returncode:
        raise RuntimeError(f"{program.name} exited with code {event.returncode}")
    return Shutdown(reason="the simulation ended") if program.name == "simulator_node" else None


def generate_launch_description() -> LaunchDescription:
    return LaunchDescription([RegisterEventHandler(OnProcessExit(on_exit=handle_exit))])
