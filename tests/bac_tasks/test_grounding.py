from itertools import combinations

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from bac_tasks.errors import BacError
from bac_tasks.grounding import GROUNDINGS, Protocol, ground
from bac_tasks.grounding.drawing import place_tag
from bac_tasks.grounding.geometry import Rect, coordinates, fitted_size, person_box, spread
from bac_tasks.grounding.sheet import contact_sheet
from bac_tasks.shots import Subject
from tests.support.shots import box, make_shot, plain_frames

GREEN, RED, GREY = (0, 255, 0), (255, 0, 0), (90, 90, 90)
ANN, BOB = box("Ann Lee", 100, 40, 140, 80), box("Bob Orr", 300, 100, 360, 180)
SHOT = make_shot([box(None, 5, 5, 30, 30)], [BOB], [ANN, BOB], questions=[("Who is behind Ann?", "Bob Orr")])


def frames(shot, grounding, protocol=None, colour=GREY):
    view = ground(shot, GROUNDINGS[grounding], protocol)
    return [np.asarray(picture.image) for picture in view.pictures(plain_frames(shot, colour))]


def prompt(grounding, protocol=None):
    return ground(SHOT, GROUNDINGS[grounding], protocol).prompt(SHOT.questions[0])


def test_labels_follow_first_appearance_and_skip_unrecognised_faces():
    view = ground(SHOT)
    assert view.labels == {"Bob Orr": "P1", "Ann Lee": "P2"}
    assert view.gold(SHOT.questions[0]) == "P1"
    assert (frames(SHOT, "fvb")[0] == GREY).all()


def test_face_coordinates():
    assert (
        "Frame 1:\nFrame 2:\n<ref>P1</ref><box>[250,750,450,900]</box>\n"
        "Frame 3:\n<ref>P1</ref><box>[250,750,450,900]</box>\n<ref>P2</ref><box>[100,250,200,350]</box>\n"
    ) in prompt("ftc")


def test_person_coordinates_are_clipped_last():
    assert person_box(Rect(100, 40, 140, 80)) == (70, 34, 170, 294)
    assert "<ref>P1</ref><box>[220,638,1000,1000]</box>\n<ref>P2</ref><box>[85,175,735,425]</box>" in prompt("pvb_ptc")
    assert person_box(Rect(0, 0, 40, 40)).clipped(400, 400) == (0, 0, 70, 254)


@pytest.mark.parametrize(
    ("grounding", "edge", "has_coordinates"),
    [("ftc", None, True), ("fvb", 100, False), ("pvb", 70, False), ("fvb_ftc", 100, True), ("pvb_ptc", 70, True)],
)
def test_what_each_grounding_draws_and_writes(grounding, edge, has_coordinates):
    row = frames(SHOT, grounding)[2][70]
    assert [x for x in (70, 100) if tuple(row[x]) == RED] == ([edge] if edge else [])
    text = prompt(grounding)
    assert ("<box>" in text) == has_coordinates
    assert text.endswith("Who is behind P2?")
    assert not any(name in text for name in ("Ann", "Lee", "Bob", "Orr"))


def test_the_label_is_white_on_the_boxs_colour_inside_its_corner():
    frame = frames(SHOT, "fvb")[1]
    assert tuple(frame[102, 302]) == GREEN
    ys, xs = np.nonzero((frame > 200).all(-1))
    assert len(xs) > 10
    assert 300 < xs.min() <= xs.max() < 330
    assert 100 < ys.min() <= ys.max() < 120


def test_a_red_frame_reaches_the_model_red():
    assert np.allclose(frames(SHOT, "ftc", colour=RED)[0], RED, atol=2)


def test_lines_are_drawn_at_source_resolution():
    shot = make_shot([box("Ann Lee", 1000, 400, 2000, 1200)], size=(4000, 2000))
    row = frames(shot, "fvb", Protocol(max_pixels=8_000_000))[0][1000, :1500]
    assert (row == GREEN).all(-1).sum() in (8, 9)  # OpenCV centres an even width on a pixel
    assert frames(shot, "fvb")[0].shape == (512, 1024, 3)


def test_a_subject_that_is_not_a_person_keeps_its_own_box():
    shot = make_shot([box("Car 7", 100, 40, 140, 80)], questions=[("Who turns?", "Car 7")])
    shot = shot.model_copy(update={"subjects": (Subject(name="Car 7", kind="car"),)})
    assert "[100,250,200,350]" in ground(shot, GROUNDINGS["pvb_ptc"]).prompt(shot.questions[0])


def test_of_a_mirror_pair_the_track_with_the_higher_mean_score_stays():
    real, mirrored = ({"track": 1, "x1": 10, "x2": 50}, {"track": 2, "x1": 200, "x2": 300})
    shot = make_shot(
        [box("Ann Lee", score=0.9, **mirrored), box("Ann Lee", score=0.8, **real)],
        [box("Ann Lee", score=0.1, **mirrored), box("Ann Lee", score=0.8, **real)],
    )
    assert [boxes["Ann Lee"].track for boxes in shot.subject_boxes()] == [1, 1]
    assert shot.mean_area("Ann Lee") == 40 * 50


def test_fewer_frames_keep_labels_and_gold():
    view = ground(SHOT, protocol=Protocol(frames=2))
    assert (view.shown, view.labels) == ([0, 2], ground(SHOT).labels)
    assert "Frame 3" not in view.prompt(SHOT.questions[0])
    assert spread(4, 8) == [0, 2, 5, 7]


@given(st.integers(0, 900), st.integers(0, 900), st.integers(200, 4000), st.integers(200, 4000))
def test_coordinates_are_the_same_at_any_frame_size(x, y, width, height):
    pixels = Rect(x * width / 1000, y * height / 1000, (x + 300) * width / 1000, (y + 50) * height / 1000)
    assert coordinates(pixels, width, height) == (y, x, y + 50, min(x + 300, 1000))


@given(st.integers(64, 8000), st.floats(0.4, 3))
def test_frames_are_fitted_to_the_limits_and_keep_their_shape(height, aspect):
    width = int(height * aspect)
    fitted_width, fitted_height = fitted_size(width, height, 131_072, 524_288)
    assert 131_072 <= fitted_width * fitted_height <= 524_288
    assert fitted_width / fitted_height == pytest.approx(width / height, rel=0.01)
    if 131_072 <= width * height <= 524_288:
        assert (fitted_width, fitted_height) == (width, height)


@given(st.lists(st.tuples(st.integers(0, 299), st.integers(0, 199)), max_size=12))
def test_labels_stay_in_the_frame_and_never_cover_each_other(corners):
    tags = []
    for x, y in corners:
        tags.append(place_tag(Rect(x, y, x + 40, y + 40), (24, 14), (300, 200), tags))
    assert all(tag == tag.clipped(300, 200) for tag in tags)
    assert not any(first.overlaps(second) for first, second in combinations(tags, 2))


@pytest.mark.parametrize(("damage", "cause"), [(lambda image: image[:-600], "damaged"), (lambda image: b"", "damaged")])
def test_a_damaged_frame_is_an_error(damage, cause):
    import lmms_eval.api.task  # noqa: F401  (it tells Pillow to accept truncated files)

    with pytest.raises(BacError, match=f"movie/clip/shot0, frame 0: the image is {cause}"):
        ground(SHOT).pictures([damage(image) for image in plain_frames(SHOT)])


def test_the_contact_sheet_holds_the_models_pixels():
    view, images = ground(SHOT), plain_frames(SHOT)
    sheet = contact_sheet(view, images)
    second = view.pictures(images)[1].image
    assert sheet.crop((432, 42, 832, 442)).tobytes() == second.tobytes()
