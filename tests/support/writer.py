"""A scripted model that writes sound text for any shot."""

import json
import re

from tests.support.judging import caption_in_prompt, verdict


def draft(prompt, **changes):
    labels = re.search(r"It has each label \((.*?)\)", prompt)
    labels = labels[1].split(", ") if labels else ["P1"]
    quota = re.search(r"make exactly (\d)", prompt)
    answers = (["UNIDENTIFIED"] * int(quota[1] if quota else 0) + labels * 4)[:4]
    asked = [("action", "moves"), ("appearance", "has dark hair"), ("position", "is on the left"), ("posture", "leans")]
    questions = [
        {"type": kind, "question": f"Who {words}?", "answer": answer}
        for (kind, words), answer in zip(asked, answers, strict=True)
    ]
    caption = f"{' and '.join(labels)} drift across a wall."
    return json.dumps({"caption": caption, "questions": questions, "coherence": 9, "challenge": 8.5} | changes)


def obliging(prompt):
    """Whatever BAC asks a model for: a verdict, a draft, a rating, an answer or a caption."""
    if caption_in_prompt(prompt):
        return verdict(prompt)
    if "Write a test" in prompt:
        return draft(prompt)
    return '{"shown": 7}' if "JSON object" in prompt else "P1" if "Question:" in prompt else "P1 speaks."
