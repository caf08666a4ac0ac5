"""What a scripted judge needs: to read the judge's prompt, and to write verdicts."""

import json
import re

from bac_tasks.grounding import ground
from bac_tasks.shots import open_dataset


def caption_in_prompt(text):
    """None for a request that is not for a verdict."""
    match = re.search(r"^The caption is this JSON string: (.*)$", text, re.MULTILINE)
    return match and json.loads(match[1])


def verdict(text, score=7, wrong=(), unsupported=()):
    labels = re.findall(r"P\d+", re.search(r"for each label \((.*?)\)", text)[1])
    people = {label: {"reason": f"about {label}", "correct": label not in wrong} for label in labels}
    claims = [{"kind": "object", "what": what} for what in unsupported]
    return json.dumps({"people": people, "unsupported": claims, "reason": "because", "score": score})


def judging(opinion):
    """A script that gives `opinion(text, caption)` for verdicts, and passes the trial request."""
    return lambda text: "{}" if (caption := caption_in_prompt(text)) is None else opinion(text, caption)


def references(folder):
    """Each shot's reference caption, with labels, by its caption prompt."""
    views = [ground(shot) for shot in open_dataset(folder).shots.values()]
    return {view.caption_prompt(): view.with_labels(view.shot.caption) for view in views}


def use_judge(monkeypatch, server, model="scripted-judge"):
    monkeypatch.setenv("BAC_JUDGE_MODEL", model)
    monkeypatch.setenv("BAC_JUDGE_URL", server.url)
