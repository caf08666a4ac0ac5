import csv
import json
from itertools import pairwise

import pytest
from hypothesis import given
from hypothesis import strategies as st
from pycocoevalcap.meteor.meteor import Meteor
from pycocoevalcap.tokenizer.ptbtokenizer import PTBTokenizer

from bac_tasks.grounding import ground
from bac_tasks.models import Reply
from bac_tasks.scoring.captions import caption_in, is_one_sentence, read_caption, with_text_metrics
from bac_tasks.scoring.meteor import has_java
from bac_tasks.scoring.overlap import text_overlap
from bac_tasks.scoring.tokens import tokenize
from bac_tasks.synth.dataset import invent_shot
from tests.support.harness import evaluate
from tests.support.judging import references
from tests.support.server import serving
from tests.support.shots import box, make_shot

needs_java = pytest.mark.skipif(not has_java(), reason="needs Java")
VIEW = ground(make_shot([box("Ann Lee"), box("Bob Orr")]))
AWKWARD = """P1, in a T-shirt, doesn't see P2's dog; they can't, won't and cannot.
P1 (the man) says "hello" to P2 — and leaves… then it's 3:45 p.m.
Mr. Smith and Dr. O'Neil's 2.5-year-old wear black/white hats, e.g. caps, etc.
The girls' toys cost $5.50, 20% more & 1,000 #1 items @home.
She’s “very” happy!!! Isn't she?!
**P1** waves at <ref>P2</ref> in a café near the U.S. flag.
I'm gonna rock 'n' roll in the '80s with AT&T at 5 o'clock, ma'am.
P1 waves.P2 sits.
A well-dressed, 6'2" man_x stands at -5 degrees, 1/2 way, 2-1, No. 7.
P1: a man; P2 - a woman -- {both} [here] 😀 a + b = c
J. K. and E.J. walk to plan B.
He said no. It was 1990s-style, 3rd place, 10am.""".splitlines()


def stanford(texts):
    tokenized = PTBTokenizer().tokenize({number: [{"caption": text}] for number, text in enumerate(texts)})
    return [tokenized[number][0].split() for number in range(len(texts))]


@pytest.fixture
def pairs(soccernet):
    with (soccernet / "matchtime_pairs.csv").open(encoding="utf-8") as file:
        return [(row["predicted_res_0"], row["anonymized"]) for row in csv.DictReader(file)]


@needs_java
def test_the_tokens_are_stanfords():
    texts = AWKWARD + [invent_shot(0, "test", number, number)[0].caption for number in range(100)]
    assert list(map(tokenize, texts)) == stanford(texts)


@needs_java
def test_the_tokens_are_stanfords_on_real_commentary(pairs, soccernet):
    games = [json.loads(file.read_bytes()) for file in soccernet.glob("labels/**/*.json")]
    texts = [text for pair in pairs for text in pair] + [a["description"] for g in games for a in g["annotations"]]
    assert list(map(tokenize, texts)) == stanford(texts)


def test_the_scores_are_the_official_ones(pairs, soccernet):
    official = json.loads((soccernet / "expected.json").read_bytes())["matchtime_pairs"]["ptb_tokenized"]
    names = {"bleu4": "Bleu_4", "rouge_l": "ROUGE_L", "cider": "CIDEr"} | ({"meteor": "METEOR"} if has_java() else {})
    scores = {name: overlap.corpus.value for name, overlap in text_overlap(*zip(*pairs, strict=True)).items()}
    assert scores == pytest.approx({ours: 100 * official[theirs] for ours, theirs in names.items()}, abs=1e-3)


@needs_java
def test_meteor_is_the_same_with_its_whole_table_of_paraphrases(monkeypatch):
    alike = [
        ("The u.s. troops pull out at 5 p.m.", "American soldiers withdraw at five o'clock"),
        ("She doesn't take part in the well-known café's work", "She does not participate in the famous cafe's job"),
        ("A large number of people, e.g. 20%, give it up", "Many persons, for example 20 per cent, abandon it"),
    ]
    texts, references = zip(*alike, *pairwise(AWKWARD), strict=True)
    said, meant = ({at: [" ".join(tokenize(text))] for at, text in enumerate(side)} for side in (texts, references))
    corpus, each = Meteor().compute_score(meant, said)
    ours = text_overlap(texts, references)["meteor"]
    assert [ours.corpus.value, *ours.each] == [100 * score for score in (corpus, *each)]
    monkeypatch.setattr("bac_tasks.scoring.meteor._paraphrases_for", lambda texts: b"")
    assert all(map(float.__lt__, text_overlap(texts, references)["meteor"].each[:3], ours.each))


def test_without_java_only_meteor_is_missing(monkeypatch):
    monkeypatch.setenv("PATH", "")
    scores = text_overlap(["P1 waves [twice] at them."], ["p1 waves [ twice ] at them"])
    assert {name: round(overlap.corpus.value) for name, overlap in scores.items()} == {
        "bleu4": 100,
        "rouge_l": 100,
        "cider": 0,
    }


def test_a_java_that_dies_costs_only_meteor(tmp_path, monkeypatch, caplog):
    (tmp_path / "java").write_text("#!/bin/sh\nexit 0\n")
    (tmp_path / "java").chmod(0o755)
    monkeypatch.setenv("PATH", str(tmp_path))
    assert set(text_overlap(["P1 waves."], ["P1 sits."])) == {"bleu4", "rouge_l", "cider"}
    assert "METEOR is left out" in caplog.text


@given(st.text())
def test_tokens_never_hold_spaces_which_the_metrics_split_on(text):
    assert all(token.split() == [token] for token in tokenize(text))


@pytest.mark.parametrize(
    "reply",
    [
        "P1 waves at P2.",
        '"P1 waves at P2."',
        "**Caption:** p1 waves at **P2**.",
        "<think>Two sentences. P3?</think>\n\nP1 waves at P2.",
        '```json\n{"caption": "P1 waves at P2."}\n```',
        "<ref>P1</ref><box>[1,2,3,4]</box> waves at <ref>P2</ref>.",
    ],
)
def test_a_caption_is_unwrapped(reply):
    assert caption_in(reply) == "P1 waves at P2."


def test_labels_become_names_and_are_counted():
    result = read_caption(VIEW, Reply("P1's MP3 player startles P10."))
    assert result.caption == "Ann Lee's MP3 player startles P10."
    assert (result.missing, result.invented) == (["P2"], ["P10"])


@pytest.mark.parametrize(
    ("caption", "is_one"),
    [
        ("P1 waves", True),
        ("P1 greets Mr. Orr at 3.45 p.m. outside.", True),
        ('P1 holds a sign, "Stop! Now.", and waves.', True),
        ("P1 waves. P2 sits.", False),
        ("P1 looks at P2. He smiles.", False),
        ("- P1 waves\n- P2 sits", False),
        ("", False),
        ("...", False),
    ],
)
def test_one_sentence(caption, is_one):
    assert is_one_sentence(caption) == is_one


def test_the_counted_metrics_of_a_worked_example(monkeypatch):
    monkeypatch.setenv("PATH", "")
    replies = [Reply("P1 hugs P2."), Reply("P1 sits. P3 sits."), Reply("P2 " + "waves " * 64), Reply("")]
    results = [
        read_caption(VIEW, reply).model_copy(update={"shot": str(number), "reference": "P1 hugs P2."})
        for number, reply in enumerate(replies)
    ]
    expected = {
        "caption_label_coverage": (100 + 50 + 50 + 0) / 4,
        "caption_invented_labels": 25,
        "caption_identity_overlap": (100 + 100 / 3 + 50 + 0) / 4,
        "caption_one_sentence": 50,
        "caption_within_length": 50,
    }
    updated, metrics = with_text_metrics(results)
    assert {name: metrics[name].value for name in expected} == pytest.approx(expected)
    assert updated[0].overlap["rouge_l"] == pytest.approx(100)


def test_the_task_needs_no_judge_and_the_reference_scores_100(small_run, drawn):
    with serving(references(drawn).get) as server:
        results, record = evaluate("openai", server.model_args(), ["bac_caption_text"])
    row = results["results"]["bac_caption_text"]
    names = ["label_coverage", "identity_overlap", "one_sentence", "within_length", "bleu4", "rouge_l"]
    assert [row[f"caption_{name},none"] for name in names + ["meteor"] * has_java()] == pytest.approx(
        [100] * (6 + has_java())
    )
    assert not any("P1" in result.caption for result in record.tasks["bac_caption_text"].results)


def test_captions_reuse_the_frames_and_prefix_of_qa(small_run, tiny, monkeypatch):
    from bac_tasks.harness.backend import BacBackend

    monkeypatch.setenv("PATH", "")

    def work(tasks):
        monkeypatch.setenv("BAC_CACHE", "+".join(tasks))
        backend, frames, tokens = BacBackend(pretrained=tiny("llava")), [], []
        model = backend.local.model
        model.model.vision_tower.register_forward_hook(lambda *_: frames.append(1))
        model.get_input_embeddings().register_forward_hook(lambda _, ids, __: tokens.append(ids[0].numel()))
        record = evaluate(backend, tasks=tasks)[1]
        return len(frames), sum(tokens), record

    qa, captions, both = work(["bac_qa"]), work(["bac_caption_text"]), work(["bac_qa", "bac_caption_text"])
    assert both[0] == qa[0] == captions[0]
    assert both[1] - qa[1] < captions[1] / 2
    assert both[2].tasks == qa[2].tasks | captions[2].tasks
