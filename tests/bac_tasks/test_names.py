import pytest
from hypothesis import given
from hypothesis import strategies as st

from bac_tasks.errors import BacError
from bac_tasks.grounding import ground
from bac_tasks.shots import Subject
from bac_tasks.shots.names import Names
from tests.support.shots import box, make_shot


def labelled(text, *present, absent=()):
    subjects = [Subject(name=name) for name in (*present, *absent)]
    return ground(make_shot([box(name) for name in present], subjects=subjects)).with_labels(text)


@pytest.mark.parametrize(
    ("written", "name"),
    [
        ("Sam Hale", "Sam Hale"),
        ("  sam   HALE. ", "Sam Hale"),
        ("Hale", "Sam Hale"),
        ("Ortiz", "Sam Ortiz"),
        ("Sam O.", "Sam Ortiz"),
        ("S. Ortiz", "Sam Ortiz"),
        ("J. K.", "J. K. Roe"),
        ("J.K.", "J. K. Roe"),
        ("JK", "J. K. Roe"),
        ("J.K. Roe", "J. K. Roe"),
        ("Zoe", "Zoë De Vries"),
        ("De Vries", "Zoë De Vries"),
        ("Robert Dale", "Robert Dale Jr."),
        ("Lemuel Pike", "Lemuel L. Pike"),
        ("Jean-Luc", "Jean-Luc O'Dowd"),
        ("O’Dowd", "Jean-Luc O'Dowd"),
    ],
)
def test_every_form_of_a_name_resolves(written, name):
    cast = [
        "Sam Hale",
        "Sam Ortiz",
        "J. K. Roe",
        "Zoë De Vries",
        "Robert Dale Jr.",
        "Lemuel L. Pike",
        "Jean-Luc O'Dowd",
    ]
    assert Names(cast).resolve(written) == name


def test_a_first_name_wins_over_a_surname_unless_surnames_are_in_use():
    assert Names(["James Ford", "Kevin James"]).resolve("James") == "James Ford"
    with pytest.raises(BacError, match="ambiguous"):
        Names(["James Ford", "Kevin James", "Kevin Bell"]).resolve("James")


@pytest.mark.parametrize(("written", "cause"), [("Sam", "Sam Hale or Sam Ortiz"), ("Tom", "nobody"), ("", "nobody")])
def test_a_name_that_fits_two_people_or_none_is_refused(written, cause):
    with pytest.raises(BacError, match=cause):
        Names(["Sam Hale", "Sam Ortiz"]).resolve(written)


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("Who will wave at Will?", "Who will wave at P1?"),
        ("Will the man wave at Will?", "Will the man wave at P1?"),
        ("Will Will wave?", "Will P1 wave?"),
        ("Will Mark wave?", "Will P2 wave?"),
        ("Will someone wave?", "Will someone wave?"),
        ("Will, in a red coat, waves.", "P1, in a red coat, waves."),
        ("Will waves while Mark sits.", "P1 waves while P2 sits."),
        ("Will and May dance.", "P1 and P3 dance."),
        ("Will is seated.", "P1 is seated."),
        ("Will's hand has a mark.", "P1's hand has a mark."),
        ("Mark the person who stands behind Mark.", "Mark the person who stands behind P2."),
        ("Who may be next to May?", "Who may be next to P3?"),
        ("May I ask who is in front of May?", "May I ask who is in front of P3?"),
        ("Who holds a calendar for May 1968?", "Who holds a calendar for May 1968?"),
        ("In May, Will waves.", "In May, P1 waves."),
        ("Who is behind Will Stone, by the stone wall?", "Who is behind P1, by the stone wall?"),
        ("Young people watch Young.", "Young people watch P3."),
        ("Young trees sway.", "Young trees sway."),
        ("Young looks at the sky.", "P3 looks at the sky."),
        ("Mark by the door spoke. Will left.", "P2 by the door spoke. P1 left."),
        ("She hands Will stone tools.", "She hands P1 stone tools."),
        ("Who is behind WILL?", "Who is behind P1?"),
        ("Who is behind mark lund?", "Who is behind P2?"),
        ("Who helps Willow at the Market?", "Who helps Willow at the Market?"),
    ],
)
def test_a_name_that_is_also_a_word_is_replaced_only_where_it_is_the_name(text, expected):
    assert labelled(text, "Will Stone", "Mark Lund", "May Young") == expected


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("Who is nearer than E. J. at the end?", "Who is nearer than P1 at the end?"),
        ("Who is behind E.J.?", "Who is behind P1?"),
        ("Sam looks at E. J.", "P2 looks at P1."),
        ("E. J. Engineer, an engineer, joins Sam.", "P1, an engineer, joins P2."),
        ("They watch Sam. Scientist Sam waves.", "They watch P2. P2 P2 waves."),
        ("Who holds Sam’s coat?", "Who holds P2’s coat?"),
    ],
)
def test_initials_and_punctuation(text, expected):
    assert labelled(text, "E. J. Engineer", "Sam Scientist") == expected


def test_an_actor_without_a_box_is_not_named_to_the_model():
    text = "Tom Ford hands Sam the keys of a Ford, and Tom leaves."
    assert labelled(text, "Sam Hale", absent=["Tom Ford", "Sam Ortiz"]) == (
        "Someone hands P1 the keys of a Ford, and someone leaves."
    )
    assert labelled("Who looks at Ortiz?", "Sam Hale", absent=["Tom Ortiz"]) == "Who looks at someone?"


@given(st.text())
def test_mentions_never_overlap_and_never_raise(text):
    end = 0
    for mention in Names(["Ann Lee", "B. J. O'Neil"]).mentions(f"{text} Ann {text}"):
        assert end <= mention.start < mention.end
        end = mention.end
    assert end > 0
