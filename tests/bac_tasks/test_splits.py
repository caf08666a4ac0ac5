from hypothesis import given
from hypothesis import strategies as st

from bac_tasks.shots.splits import Placed, hold_out


def placed(movie, number, clip="clip", people="a", start=None):
    start = number if start is None else start
    return Placed(f"{movie}/{clip}/{number}", movie, clip, start, start + 1, frozenset(people))


@given(st.lists(st.integers(1, 30), min_size=2, max_size=12), st.floats(0.01, 0.99), st.integers(0, 9))
def test_movies_are_held_out_whole_and_near_the_share(sizes, share, seed):
    shots = [placed(f"movie{movie}", number) for movie, size in enumerate(sizes) for number in range(size)]
    held = hold_out(shots, share, seed)
    test, train = ({shot.movie for shot in shots if (shot.id in held.shots) == side} for side in (True, False))
    assert held.by == "movie" and test and train and test.isdisjoint(train)
    assert abs(len(held.shots) - share * len(shots)) <= max(sizes)
    assert hold_out(shots[::-1], share, seed) == held


def test_one_film_is_parted_once_where_its_people_change():
    shots = [placed("film", number, people="ab"[number % 2] if number < 28 else "c") for number in range(40)]
    assert hold_out(shots, 0.25) == ("scene", {shot.id for shot in shots[28:]})


def test_a_clip_of_one_film_is_never_parted():
    shots = [placed("film", number, clip) for clip in ("a", "b") for number in range(10)]
    assert hold_out(shots, 0.1) == ("scene", {shot.id for shot in shots[10:]})
