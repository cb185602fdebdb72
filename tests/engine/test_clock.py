"""Whole games against a referee's clock, with each move losing the full lag."""

import pytest

from engine.clock import Clock, TimeControl

LAG = 0.2


@pytest.fixture(params=["usual", "most"])
def thinking_times(request):
    """With every move an ordinary one, and with every move a close one."""

    def play(control, moves):
        clock = Clock(control)
        for move in range(moves):
            seconds = getattr(clock.allowance(max(20, (361 - 2 * move) / 3), LAG), request.param) + LAG
            clock.spend(seconds)
            yield seconds

    return play


@pytest.mark.parametrize("main", [90, 900, 7200])
def test_absolute_time_lasts_a_long_game_and_is_mostly_used(thinking_times, main):
    assert 0.6 * main < sum(thinking_times(TimeControl(main), 170)) < main


@pytest.mark.parametrize(
    ("main", "lag", "lost", "moves"), [(5, 0.01, 0.003, 200), (60, LAG, LAG, 120), (300, LAG, LAG, 150)]
)
@pytest.mark.parametrize("kind", ["usual", "most"])
def test_sudden_death_outlasts_the_guess_at_a_games_length(kind, main, lag, lost, moves):
    clock = Clock(TimeControl(main))
    for _ in range(moves):
        seconds = getattr(clock.allowance(30, lag), kind)
        clock.spend(seconds + lost)
    assert clock.main > 0 and seconds > 0


@pytest.mark.parametrize("main", [1, 2, 5])
@pytest.mark.parametrize("lag", [0.005, LAG])
@pytest.mark.parametrize("kind", ["usual", "most"])
def test_a_very_long_game_is_finished_without_search(kind, lag, main):
    left = main
    for _ in range(200):
        seconds = getattr(Clock(TimeControl(left)).allowance(30, lag, measured=0.003), kind)
        left -= seconds + (0.004 if seconds else 0.002)  # a search starts and stops threads
    assert left > 0


@pytest.mark.parametrize(("main", "increment", "cap"), [(10, 1, 1e9), (1, 5, 1e9), (60, 10, 60)])
def test_fischer_time_never_runs_out(thinking_times, main, increment, cap):
    left = main
    for seconds in thinking_times(TimeControl(main, increment, cap), 400):
        assert seconds < left
        left = min(left - seconds + increment, cap)
    assert seconds > 0.9 * increment


@pytest.mark.parametrize(("main", "period", "stones"), [(0, 1, 1), (60, 10, 1), (0, 30, 10), (100, 300, 25)])
def test_no_period_is_ever_lost(thinking_times, main, period, stones):
    left, period_left, stones_left = main, period, stones
    for seconds in thinking_times(TimeControl(main, period=period, periods=1, stones=stones), 300):
        left -= seconds
        if left < 0:
            period_left, stones_left, left = period_left + left, stones_left - 1, 0
            assert period_left > 0
            if not stones_left:
                period_left, stones_left = period, stones
    assert left == 0
    assert seconds > 0.7 * period / stones


def test_canadian_stones_left_divide_the_period():
    clock = Clock(TimeControl(600, period=300, periods=1, stones=25))
    clock.correct(20, 10)
    assert 1.5 < clock.allowance(50, LAG).most < 2 - LAG


def test_a_move_limit_holds():
    assert Clock(TimeControl(1000, 10, move_limit=3)).allowance(20, LAG) == (3 - LAG, 3 - LAG)


@pytest.mark.parametrize(
    ("control", "allowed"),
    [
        (TimeControl(1), True),
        (TimeControl(0.7), False),
        (TimeControl(0.3, 0.01), True),
        (TimeControl(0.2, 0.01), False),
        (TimeControl(0, period=1, periods=1), True),
        (TimeControl(0.2, period=30, periods=0), False),
    ],
)
def test_pondering_needs_time_in_hand_to_stop(control, allowed):
    assert Clock(control).allows_pondering() == allowed
