import re
from pathlib import Path

import numpy as np
import pytest

from bac_tasks.grounding import Protocol, ground
from bac_tasks.grounding.geometry import Rect, coordinates
from bac_tasks.models import Reply
from bac_tasks.scoring.probes import probe_metrics, probes_of, score_probe
from bac_tasks.shots import UNIDENTIFIED, open_dataset
from bac_tasks.synth import synthesize
from tests.support.harness import evaluate
from tests.support.server import serving
from tests.support.shots import box, make_shot, plain_frames, write_dataset

ANN, BOB, CY = box("Ann Lee", 10, 10, 60, 60), box("Bob Orr", 100, 10, 160, 90), box("Cy Dunn", 200, 10, 240, 60)


def probed(shot):
    return {(question.id, kind): view for question, kind, view in probes_of(ground(shot))}


def test_a_permutation_moves_every_label_in_frames_text_question_and_gold():
    shot = make_shot([ANN, BOB], questions=[("Who is beside Ann?", "Bob Orr")])
    view, (question,) = probed(shot)["Q1", "permuted"], shot.questions
    assert view.gold(question) == "P1"
    assert "<ref>P2</ref><box>[25,25,150,150]</box>" in view.prompt(question)
    assert view.prompt(question).endswith("Who is beside P2?")
    assert tuple(np.asarray(view.pictures(plain_frames(shot))[0].image)[60, 30]) == (255, 0, 0)
    for number in range(20):
        three = make_shot([ANN, BOB, CY], questions=[("Who?", "Ann Lee")], id=f"m/c{number}/shot0")
        assert not probed(three)["Q1", "permuted"].labels.items() & ground(three).labels.items()


def test_a_removal_renumbers_the_rest_and_leaves_no_trace():
    shot = make_shot([ANN, BOB, CY], questions=[("Who is beside Cy?", "Ann Lee")])
    view, (question,) = probed(shot)["Q1", "removed"], shot.questions
    assert (view.labels, view.gold(question)) == ({"Bob Orr": "P1", "Cy Dunn": "P2"}, UNIDENTIFIED)
    assert view.prompt(question).endswith("Options: P1, P2, UNIDENTIFIED\nQuestion: Who is beside P2?")
    assert "[25,25," not in view.prompt(question)
    assert (np.asarray(view.pictures(plain_frames(shot))[0].image)[:70, :70] == 90).all()


def test_without_frames_the_text_is_the_same():
    shot = make_shot([ANN], questions=[("Who?", "Ann Lee")])
    view = probed(shot)["Q1", "blind"]
    assert (view.pictures(plain_frames(shot)), view.prompt(shot.questions[0])) == (
        (),
        ground(shot).prompt(shot.questions[0]),
    )


def test_undefined_probes_are_counted_and_shots_left_without_labels_stand_apart(monkeypatch):
    alone = make_shot([ANN], questions=[("Who?", "Ann Lee"), ("Who else?", UNIDENTIFIED)], id="m/alone/shot0")
    two = make_shot([ANN, BOB], questions=[("Who is taller, Ann or Bob?", "Bob Orr"), ("Who?", "Ann Lee")])
    monkeypatch.setenv("BAC_DATA", str(write_dataset(Path("d"), [alone, two])))
    metrics = evaluate("bac_always_p1", tasks=["bac_qa_probes"])[1].tasks["bac_qa_probes"].metrics
    assert (metrics["probe_skipped_permuted"].value, metrics["probe_skipped_removed"].value) == (2, 2)
    counts = {
        name: metrics[f"probe_{name}"].count for name in ("blind", "permuted", "over_assignment", "removed_last_label")
    }
    assert counts == {"blind": 4, "permuted": 2, "over_assignment": 1, "removed_last_label": 1}


@pytest.fixture(scope="module")
def larger(tmp_path_factory):
    folder = tmp_path_factory.mktemp("probes") / "larger"
    synthesize(folder, shots=30, test_share=1)
    return folder


def oracle_for(folder, server):
    """Knows where each question's person is, and reads their label off the prompt. Without frames it abstains."""
    known = []
    for shot in open_dataset(folder).shots.values():
        middle = shot.subject_boxes()
        places = {
            name: {
                ",".join(map(str, coordinates(Rect(b.x1, b.y1, b.x2, b.y2), shot.width, shot.height)))
                for b in (boxes[name] for boxes in middle if name in boxes)
            }
            for name in shot.boxed_subjects()
        }
        asked = {re.sub(r"P\d", "", ground(shot).with_labels(q.text)): q.answer for q in shot.questions}
        known.append((places, asked))

    def answer(text):
        written = dict(re.findall(r"<ref>(P\d)</ref><box>\[(.*?)\]", text)[::-1])
        places, asked = next(k for k in known if set(written.values()) <= set().union(*k[0].values()))
        person = asked[re.sub(r"P\d", "", text.rpartition("Question: ")[2])]
        sees = len(server.current.request["messages"][0]["content"]) > 1
        return next(
            (label for label, place in written.items() if sees and place in places.get(person, ())), UNIDENTIFIED
        )

    return answer


def test_the_probes_tell_an_oracle_from_each_blind_baseline(larger, small_run, monkeypatch):
    monkeypatch.setenv("BAC_DATA", str(larger))
    small_run.write_text("max_pixels: 4096")

    def probe(model, arguments=""):
        metrics = evaluate(model, arguments, ["bac_qa_probes"])[1].tasks["bac_qa_probes"].metrics
        names = ("consistency", "follows", "over_assignment", "gain_from_seeing")
        return [round(metrics[f"probe_{name}"].value) for name in names]

    with serving(None) as server:
        server.script = oracle_for(larger, server)
        assert probe("openai", server.model_args()) == [100, 100, 0, 69]
    assert probe("bac_always_unidentified") == [100, 0, 0, 0]
    assert probe("bac_always_p1") == [0, 0, 100, 0]
    consistency, follows, over_assignment, gain = probe("bac_largest_face")
    assert (consistency, follows < 65, over_assignment, gain) == (100, True, 100, 0)
    consistency, follows, over_assignment, gain = probe("bac_random")
    assert (consistency < 50, follows < 25, 40 < over_assignment < 80, abs(gain) < 20) == (True,) * 4


def test_answering_with_the_label_that_was_taken_away_is_over_assignment():
    shot = make_shot([ANN, BOB], questions=[("Who?", "Bob Orr")])
    results = [score_probe(kind, view, question, Reply("P2")) for question, kind, view in probes_of(ground(shot))]
    assert probe_metrics(results)["probe_over_assignment"].value == 100


def test_the_baselines_on_qa(larger, monkeypatch):
    monkeypatch.setenv("BAC_DATA", str(larger))

    def run(model, arguments=""):
        return evaluate(model, arguments)[1].tasks["bac_qa"]

    abstaining = run("bac_always_unidentified").metrics
    assert (abstaining["qa_mean"].value, round(abstaining["qa_overall"].value)) == (50, 31)
    assert run("bac_random").results == run("bac_random", "seed=0").results != run("bac_random", "seed=1").results
    for result in run("bac_largest_face").results[::4]:
        view = ground(open_dataset(larger).shots[result.shot], protocol=Protocol())
        areas = {label: view.shot.mean_area(name) for name, label in view.labels.items()}
        assert areas[result.answer] == max(areas.values())


def test_our_backend_runs_the_probes(small_run, tiny):
    _, record = evaluate("bac", f"pretrained={tiny('qwen3_vl')}", ["bac_qa_probes", "bac_qa"])
    originals = [result.reply for result in record.tasks["bac_qa_probes"].results if result.probe == "original"]
    assert (record.complete, originals) == (True, [result.reply for result in record.tasks["bac_qa"].results])
