"""Non-fatal errors, collected during a run and reported at its end."""

MAX_MESSAGE_COUNT = 10


class ProblemLog:
    """A bounded, ordered set of error messages: one that repeats on every frame appears once."""

    def __init__(self) -> None:
        self._messages: dict[str, None] = {}
        self.stopped_early = False
        """Whether an error ended the run before its last frame."""

    def add(self, message: str) -> None:
        is_full = len(self._messages) >= MAX_MESSAGE_COUNT and message not in self._messages
        self._messages["further problems are not listed" if is_full else message] = None

    def record_stop(self, message: str) -> None:
        """Add the error that ended the run, which is listed even if the log is full."""
        self.stopped_early = True
        self._messages[message] = None

    def get_messages(self) -> list[str]:
        return list(self._messages)
