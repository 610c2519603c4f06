"""The tracker node: its lifecycle, parameters and diagnostics."""

import sys
from typing import Any

from diagnostic_msgs.msg import DiagnosticArray, DiagnosticStatus
from rclpy.lifecycle import LifecycleNode, TransitionCallbackReturn

from dsnet_tracker.core.errors import DSNetError
from dsnet_tracker.nodes.frame_processor import TIMER_PERIOD, FrameProcessor, InitialSelection
from dsnet_tracker.nodes.parameters import ParameterManager
from dsnet_tracker.nodes.runner import create_steady_timer, run_node
from dsnet_tracker.nodes.settings import READ_ONLY_PARAMETERS, AllSettings, NodeSettings
from dsnet_tracker.nodes.target_services import TargetServices

_TICKS_PER_QOS_MATCH = 2


class TrackerNode(LifecycleNode):
    """Configuring warms the model, activating subscribes, and cleaning up drops the targets."""

    def __init__(self) -> None:
        super().__init__("tracker")
        self._processor: FrameProcessor | None = None
        self._target_services: TargetServices | None = None
        self._failure: Exception | None = None
        self._tick_count = 0
        self._parameter_manager = ParameterManager(
            self, AllSettings, READ_ONLY_PARAMETERS, self._apply_settings
        )
        box, class_id = (
            self._parameter_manager.settings.initial_box,
            self._parameter_manager.settings.initial_class,
        )
        # A box takes precedence: a detection of the class might be someone else.
        self._initial_selection = InitialSelection(*((box, "") if any(box) else (None, class_id)))
        self._diagnostics = self.create_publisher(DiagnosticArray, "/diagnostics", 10)
        create_steady_timer(self, TIMER_PERIOD, self._on_timer)
        if self._parameter_manager.settings.autostart:
            for transition in self.trigger_configure, self.trigger_activate:
                if transition() != TransitionCallbackReturn.SUCCESS:
                    self.destroy_node()
                    raise DSNetError(self._failure)

    def on_configure(self, state: Any) -> Any:
        settings = self._parameter_manager.settings
        try:
            self._processor = FrameProcessor(self, settings, self._initial_selection)
            self._target_services = TargetServices(self, self._processor)
        except Exception as error:  # rclpy would swallow it
            self._release_resources()
            return self._report_failure(error)
        self.get_logger().info(f"running {settings.tracker} on {self._processor.pipeline.device}")
        return TransitionCallbackReturn.SUCCESS

    def on_activate(self, state: Any) -> Any:
        assert self._processor
        try:
            self._processor.activate()
        except Exception as error:
            self._processor.deactivate()
            return self._report_failure(error)
        return TransitionCallbackReturn.SUCCESS

    def on_deactivate(self, state: Any) -> Any:
        assert self._processor
        self._processor.deactivate()
        return TransitionCallbackReturn.SUCCESS

    def on_cleanup(self, state: Any) -> Any:
        self._release_resources()
        return TransitionCallbackReturn.SUCCESS

    on_shutdown = on_error = on_cleanup

    def destroy_node(self) -> None:
        self._release_resources()
        super().destroy_node()

    def _report_failure(self, error: Exception) -> Any:
        self._failure = error
        if not self._parameter_manager.settings.autostart or self.executor:
            self.get_logger().error(str(error))
        return TransitionCallbackReturn.FAILURE

    def _release_resources(self) -> None:
        for component in self._target_services, self._processor:
            if component:
                component.close()
        self._processor = self._target_services = None

    def _apply_settings(self, settings: NodeSettings) -> None:
        if self._processor:
            self._processor.apply_settings(settings)

    def _on_timer(self) -> None:
        processor, self._tick_count = self._processor, self._tick_count + 1
        if processor:
            processor.detect_executor_stall()
            if processor.is_active and self._tick_count % _TICKS_PER_QOS_MATCH == 0:
                processor.match_publishers()
        is_due = (
            self._tick_count
            % round(self._parameter_manager.settings.diagnostics_period / TIMER_PERIOD)
            == 0
        )
        if is_due and self._diagnostics.get_subscription_count():
            status = DiagnosticStatus(level=DiagnosticStatus.STALE, message="not configured")
            if processor:
                status = processor.diagnostics.make_status(
                    processor.settings.tracker, processor.pipeline.device
                )
            status.name = f"{self.get_fully_qualified_name()[1:]}: tracking"
            message = DiagnosticArray(status=[status])
            message.header.stamp = self.get_clock().now().to_msg()
            self._diagnostics.publish(message)


def main() -> int:
    return run_node(TrackerNode)


if __name__ == "__main__":
    sys.exit(main())
