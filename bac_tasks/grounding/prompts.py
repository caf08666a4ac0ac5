"""The words that a model reads."""

import re
from collections.abc import Mapping

from .groundings import Grounding

# Every template starts with this and ends with what differs, so that a shot's requests share the most they can.
INTRODUCTION = """\
These images are frames of one video shot, in order. Some of the people in it have a label; the others have none. \
{grounding}
{input_boxes_string}
"""
QA_TEMPLATE = f"""{INTRODUCTION}\
The answer is a label, or UNIDENTIFIED if the person asked about has no label. Give only the answer.
Options: {{options}}
Question: {{question}}"""
CAPTION_TEMPLATE = f"""{INTRODUCTION}\
Say what happens in the shot, in one sentence of at most 40 words. Mention each label ({{labels}}) once, with a short \
visible trait of that person. Use ordinary words, such as "a man", for everyone else. Give only the sentence."""
DENSE_TEMPLATE = """\
These images are frames from a short stretch of a long video, in order. If something of note happens around its \
middle, say what, in one sentence of at most 40 words. If not, say NOTHING."""
STREET_TEMPLATE = """\
These images are frames from the front camera of a car, the host, in order. {grounding}
{input_boxes_string}
Say what the host does, as in "The host is slowing while turning left." Then, for each car, truck, bike or pedestrian \
that moves ahead of it, give a sentence such as "A car is in the left lane and approaching.", and one such as "It is \
then in the host lane and moving away." for each change. Give only these sentences."""

QUESTION_PLACEHOLDERS = ("question", "questions_string")
PLACEHOLDERS = ("grounding", "input_boxes_string", "labels", "options", *QUESTION_PLACEHOLDERS)
_STREET_WORDS = {
    "frames of one video shot": "frames from the front camera of a car, the host",
    "Some of the people in it": "Some of the road users",
    "if the person asked about": "if the road user asked about",
}
PLACEHOLDER = re.compile(r"\{(\w+)\}")


def for_street(template: str) -> str:
    """BAC's own words about people, turned to road users."""
    for words, theirs in _STREET_WORDS.items():
        template = template.replace(words, theirs)
    return template


def fill(template: str, values: Mapping[str, str]) -> str:
    """Fill placeholders in one pass. Every other brace, in the template or in a value, stays as it is."""
    return PLACEHOLDER.sub(lambda match: values.get(match[1], match[0]), template)


def describe(grounding: Grounding, is_street: bool = False) -> str:
    """Tells the model where to find the labels."""
    sentences = []
    parts = dict.fromkeys(("face", "person"), "road user") if is_street else {"face": "face", "person": "body"}
    if grounding.drawn == "mask":
        sentences.append("Road users that move are tinted, in their label's colour or, without a label, in white.")
    elif grounding.drawn:
        sentences.append(f"A coloured box around the {parts[grounding.drawn]} shows each label.")
    if grounding.written:
        whose = parts[grounding.written]
        sentences.append(f"Below is where each labelled {whose} is, as [ymin,xmin,ymax,xmax] from 0 to 1000.")
    return " ".join(sentences)
