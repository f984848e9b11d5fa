import pytest

from hubspoke import progress as module
from hubspoke.progress import progress


@pytest.mark.parametrize(
    ("equal_steps", "line"),
    [(True, "Work: 1 of 4, with about 6 min left."), (False, "Work: 1 of 4.")],
)
def test_a_log_has_the_time_left_only_where_the_steps_are_equal(monkeypatch, equal_steps, line):
    now, notes = [0], []
    monkeypatch.setattr(module.time, "monotonic", lambda: now[0])
    monkeypatch.setattr(module, "note", notes.append)
    with progress("Work", 4, equal_steps=equal_steps) as advance:
        now[0] = 120
        advance(1)
        advance(1)
    assert notes == [line]


def test_rounding_moves_a_duration_by_a_tenth_at_most():
    units = {"s": 1, "min": 60, "hours": 3600}
    for seconds in range(1, 20_000, 7):
        number, unit = module.format_duration(seconds).split()
        assert float(number) * units[unit] == pytest.approx(seconds, rel=0.1)
