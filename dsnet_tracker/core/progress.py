"""Progress reporting for long-running work."""


class ProgressObserver:
    """Receives progress events. This base class discards them."""

    def start_task(self, total: int | None) -> None:
        """Begin a task of `total` units, such as frames; None if the total is unknown."""

    def advance_task(self, count: int) -> None:
        """Record `count` more completed units of the current task."""

    def log_message(self, text: str) -> None:
        """Show one line to the user."""
