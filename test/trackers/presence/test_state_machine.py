"""The track state and the learning decision."""

import pytest

from dsnet_tracker.trackers.presence.settings import PresenceSettings
from dsnet_tracker.trackers.presence.state_machine import TrackStateMachine

SETTINGS = PresenceSettings.parse(
    {"keep": 0.4, "regain": 0.6, "learn": 0.1, "lose": 0.01, "patience": 3}
)


@pytest.mark.parametrize(
    ("confidences", "expected_states", "expected_learning"),
    [
        ([0.9, 0.45, 0.9], "TTT", "111"),
        ([0.3, 0.5, 0.7, 0.45], "UUTT", "1111"),
        ([0.05, 0.2, 0.3, 0.2], "UUUU", "0011"),
        ([0.0, 0.05, 0.0, 0.0], "UUUL", "0000"),
        ([0.0, 0.0], "UL", "00"),
        ([0.05] * 4, "UUUL", "0000"),
        ([0.2] * 8, "U" * 8, "1" * 8),
    ],
)
def test_confidences_give_states_and_learning(confidences, expected_states, expected_learning):
    decisions = list(map(TrackStateMachine(SETTINGS).update_state, confidences))
    assert "".join(decision.state.name[0] for decision in decisions) == expected_states
    assert "".join(str(int(each.should_learn)) for each in decisions) == expected_learning


def test_regain_is_never_below_keep():
    machine = TrackStateMachine(PresenceSettings(keep=0.8, regain=0.3))
    assert [machine.update_state(value).state.name[0] for value in (0.5, 0.5, 0.8)] == [*"UUT"]
