from pathlib import Path

import pytest

from bac_tasks.errors import BacError
from bac_tasks.grounding import GROUNDINGS, Protocol, ground, load_protocol
from tests.support.shots import box, make_shot

SHOT = make_shot([box("Ann Lee", 40, 80, 120, 200)], questions=[("Who holds {question} up to Ann?", "UNIDENTIFIED")])


def loaded(content):
    path = Path("protocol.yaml")
    path.write_bytes(content if isinstance(content, bytes) else content.encode())
    return load_protocol(path)


def test_the_default_is_greedy_with_the_papers_pixel_limits():
    protocol = load_protocol()
    assert (protocol.temperature, protocol.min_pixels, protocol.max_pixels) == (0, 131_072, 524_288)


def test_a_template_with_the_authors_placeholders_and_other_braces():
    protocol = loaded(
        'qa_template: |-\n  {input_boxes_string}\n  {questions_string}\n  {"answers": [{"id": "Q1"}]} {x}'
    )
    assert ground(SHOT, protocol=protocol).prompt(SHOT.questions[0]) == (
        "Frame 1:\n<ref>P1</ref><box>[200,100,500,300]</box>\n"
        'Q1: Who holds {question} up to P1?\n{"answers": [{"id": "Q1"}]} {x}'
    )
    assert protocol.answer_tokens > Protocol().answer_tokens  # room for the JSON
    assert ground(SHOT).template_digest(protocol.qa_template) != ground(SHOT).template_digest(Protocol().qa_template)


def test_a_template_without_coordinates_is_refused_for_groundings_that_need_them():
    protocol = loaded('qa_template: "{question}"')
    assert ground(SHOT, GROUNDINGS["fvb"], protocol).prompt(SHOT.questions[0]).startswith("Who")
    with pytest.raises(BacError, match="input_boxes_string"):
        ground(SHOT, GROUNDINGS["ftc"], protocol).prompt(SHOT.questions[0])


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16", "cp1252"])
def test_files_as_windows_saves_them(encoding):
    text = "# réglages\r\nframes: 4\r\nmax_pixels: 65_536\r\ntemperature: .2\r\n"
    assert loaded(text.encode(encoding)) == Protocol(frames=4, min_pixels=65_536, max_pixels=65_536, temperature=0.2)


def test_values_are_read_as_they_were_typed():
    assert loaded('Seed: 010\nmax-pixels: "65536"\nuntil: [no, 1.50]\nframes:') == Protocol(
        seed=10, min_pixels=65_536, max_pixels=65_536, until=("no", "1.50")
    )


@pytest.mark.parametrize(
    ("content", "cause"),
    [
        ("frame: 4", "frame: no such setting"),
        ("frames: 0", "frames"),
        ("frames: yes", "frames"),
        ("frames: 4\nframes: 2", "twice"),
        ("temperature: 0,2", "temperature"),
        ("min_pixels: 9000\nmax_pixels: 8000", "above max_pixels"),
        ("max_pixels: 512", "not its side"),
        ("qa_template: Who?", "would not be asked"),
        ('qa_template: "{input_box_string} {question}"', "is it {input_boxes_string}"),
        ("", "setting: value"),
        ("- frames", "setting: value"),
        ("frames: [", "not valid YAML"),
        ("a: " + "[" * 5000, "nested over 20 deep"),
        ("frames: \0", "a character that is not text"),
        ("seed: 2020-13-45", "seed: Input should be a valid integer"),
        ("top_k: 1:30", "top_k: Input should be a valid integer"),
        ("seed: !!int x", "line 1 is not valid YAML"),
        ("seed: 1\nSeed: 2", "line 2 is not valid YAML: seed occurs twice"),
        ("".join(f"a{n + 1}: &a{n + 1} [{f'*a{n}, ' * 9 * bool(n)}]\n" for n in range(20)), "over 10000 values"),
        ("#" * 2_000_000, "over 1 MiB"),
    ],
    ids=lambda value: repr(value[:24]),
)
def test_a_bad_file_is_named_with_its_cause(content, cause):
    with pytest.raises(BacError, match=r"^protocol\.yaml: ") as error:
        loaded(content)
    assert cause in str(error.value)


@pytest.mark.parametrize("value", ["missing.yaml", ""])
def test_a_setting_that_cannot_be_read_is_no_default(value, monkeypatch):
    monkeypatch.setenv("BAC_PROTOCOL", value)
    with pytest.raises(BacError):
        load_protocol()
