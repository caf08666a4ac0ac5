"""Holds a build of the real clips against their model-labelled `labels.json`."""

import json
from collections import Counter

from bac_tasks.shots.dataset import all_splits

CLIPS = ("tos_battle.webm", "tos_lab.mp4")


def f1(found, true, tolerance=0.05):
    hits = sum(any(abs(cut - other) <= tolerance for other in found) for cut in true)
    return 2 * hits / (len(found) + len(true))


def shots_of(dataset):
    return {shot.id: shot for split in all_splits(dataset) for shot in split.shots.values()}


def against_labels(dataset, footage):
    """A labelled face counts as named if the stored frame nearest to it boxes that name.

    A name is wrong if the labels have that person nowhere in its shot, which takes in shots with no label at all.
    """
    labels = json.loads((footage / "labels.json").read_text())["clips"]
    photos = {photo.parent.name: photo.stem.rpartition("_") for photo in footage.glob("tos_cast/*/*.jpg")}
    shots, counts = list(shots_of(dataset).values()), Counter()
    videos = all_splits(dataset)[0].manifest.build.videos
    found = [1000 * place + cut for place, video in enumerate(videos) for cut in video.cuts]
    counts["cut F1"] = f1(found, [1000 * at + cut for at, v in enumerate(videos) for cut in labels[v.file]["cuts"]])
    for video in videos:
        cuts, rows = labels[video.file]["cuts"], labels[video.file]["faces"]
        theirs = [shot for shot in shots if shot.video == video.file]
        for row in rows:
            frames = [frame for shot in theirs if shot.start <= row["t"] < shot.end for frame in shot.frames]
            nearest = min(frames, key=lambda frame: abs(frame.time - row["t"]), default=None)
            for name in row["visible"]:
                clip, _, time = photos[name]
                is_elsewhere = clip != video.clip or any((cut > row["t"]) != (cut > float(time[:-1])) for cut in cuts)
                is_named = bool(nearest) and name in {box.subject for box in nearest.boxes}
                counts.update(visible=1, named=is_named, elsewhere=is_elsewhere)
                counts["named elsewhere"] += is_named and is_elsewhere
        for shot in theirs:
            there = {name for r in rows if shot.start <= r["t"] < shot.end for name in r["visible"] + r["partly"]}
            counts["wrong"] += len(set(shot.boxed_subjects()) - there)
    return counts
