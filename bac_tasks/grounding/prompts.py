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

QUESTION_PLACEHOLDERS = ("question", "questions_string")
PLACEHOLDERS = ("grounding", "input_boxes_string", "labels", "options", *QUESTION_PLACEHOLDERS)
PLACEHOLDER = re.compile(r"\{(\w+)\}")


def fill(template: str, values: Mapping[str, str]) -> str:
    """Fill placeholders in one pass. Every other brace, in the template or in a value, stays as it is."""
    return PLACEHOLDER.sub(lambda match: values.get(match[1], match[0]), template)


def describe(grounding: Grounding) -> str:
    """Tells the model where to find the labels."""
    sentences = []
    if grounding.drawn:
        around = {"face": "face", "person": "body"}[grounding.drawn]
        sentences.append(f"A coloured box around the {around} shows each label.")
    if grounding.written:
        whose = {"face": "face", "person": "body"}[grounding.written]
        sentences.append(f"Below is where each labelled {whose} is, as [ymin,xmin,ymax,xmax] from 0 to 1000.")
    return " ".join(sentences)
