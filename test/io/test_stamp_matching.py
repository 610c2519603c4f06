import pytest
from hypothesis import given
from hypothesis import strategies as st

from dsnet_tracker.io.stamp_matching import StampMatcher


@given(st.lists(st.integers(1, 1000), min_size=1), st.integers(1, 1000))
def test_offset_is_minimal_over_buffered_stamps(stamps, image_stamp):
    matcher = StampMatcher(max_count=5)
    for receive_time, stamp in enumerate(stamps):
        matcher.add_message(stamp, stamp, receive_time)
    message, offset = matcher.find_nearest(image_stamp, 10**12)
    assert offset == abs(message - image_stamp) == min(abs(s - image_stamp) for s in stamps[-5:])
    assert matcher.get_lag(image_stamp, 10**12) == image_stamp - stamps[-1]


@pytest.mark.parametrize("stamp", [0, 7])
def test_receive_time_decides_for_zero_or_repeated_stamps(stamp):
    matcher = StampMatcher()
    assert matcher.find_nearest(stamp, 0) is None and matcher.get_lag(stamp, 0) is None
    for receive_time in 100, 200:
        matcher.add_message(f"at {receive_time}", stamp, receive_time)
    assert matcher.find_nearest(stamp, 110) == ("at 100", 10)
    assert matcher.get_lag(stamp, 5000) == 4800
    assert matcher.find_nearest(stamp, 5000) == ("at 200", 4800)


def test_discard_keeps_last_message_before_time():
    matcher = StampMatcher()
    for time in 10, 20, 30, 40:
        matcher.add_message(time, time, time)
    matcher.discard_before(35)
    assert (len(matcher), matcher.find_nearest(1, 1)) == (2, (30, 29))
