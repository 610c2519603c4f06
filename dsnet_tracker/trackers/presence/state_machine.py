"""The track state and the decision to learn, from the confidence of consecutive frames."""

from typing import NamedTuple

from dsnet_tracker.core.results import State
from dsnet_tracker.trackers.presence.settings import PresenceSettings

_MISSING_FRAME_LIMIT = 2
_LEARNING_HYSTERESIS = 2.5
"""After a frame that was not learned from, `presence.learn` is this many times higher."""


class StateDecision(NamedTuple):
    """What a frame's confidence allows."""

    state: State
    should_learn: bool
    """True in every TRACKING frame, and in UNCERTAIN frames that reach `presence.learn`."""


class TrackStateMachine:
    """Starts in TRACKING. Regaining that state takes a higher confidence than keeping it."""

    def __init__(self, settings: PresenceSettings) -> None:
        self._settings = settings
        self._is_tracking = True
        self._unlearned_count = self._missing_count = 0

    def update_state(self, confidence: float) -> StateDecision:
        """Advance by one frame in which the target was searched for at its predicted position."""
        settings = self._settings
        threshold = settings.keep if self._is_tracking else max(settings.regain, settings.keep)
        self._is_tracking = confidence >= threshold
        learning_threshold = settings.learn * (_LEARNING_HYSTERESIS if self._unlearned_count else 1)
        should_learn = self._is_tracking or confidence >= learning_threshold
        self._unlearned_count = 0 if should_learn else self._unlearned_count + 1
        self._missing_count = 0 if confidence >= settings.lose else self._missing_count + 1
        if self._is_tracking:
            return StateDecision(State.TRACKING, True)
        is_lost = not should_learn and (
            self._missing_count >= _MISSING_FRAME_LIMIT
            or self._unlearned_count > settings.uncertain_timeout
        )
        return StateDecision(State.LOST if is_lost else State.UNCERTAIN, should_learn)
