"""`bac build` against its every-frame mode, which is the paper's recipe: speed, names, cuts and memory.

Both modes use the same weights, cores and cuts, and start with empty caches. It needs the real footage.
"""

import json
import os
import shutil
import tempfile
import time
from itertools import count
from math import ceil
from pathlib import Path
from statistics import median

import av
import cv2
import numpy as np
import scenedetect

from bac_preprocessing.building.build import build_dataset
from bac_preprocessing.building.settings import BuildSettings
from bac_preprocessing.video import Video
from bac_preprocessing.video.cuts import mark_cuts
from bac_tasks.runs.summary import table
from benchmarks.memory import measure
from tests.conftest import SHARED_DATA
from tests.support.faces import small_weights
from tests.support.harness import command
from tests.support.labels import CLIPS, against_labels, f1, shots_of
from tests.support.video import write_video

FOOTAGE = SHARED_DATA / "footage"
CAST = FOOTAGE / "tos_cast"
SPEED_UP, NAMES_KEPT, CUT_F1, MEMORY = 8, 0.98, 0.92, 1.3
LOOKS = {
    "black and white": lambda rgb: cv2.cvtColor(rgb, cv2.COLOR_RGB2GRAY)[..., None].repeat(3, axis=2),
    "a quarter as bright": lambda rgb: rgb // 4,
    "letterboxed": lambda rgb: np.pad(rgb, ((134, 134), (0, 0), (0, 0))),
}


def redrawn(source, target, look=lambda rgb: rgb, rate=24):
    """The source has 24 frames a second, which are repeated for a higher `rate`."""

    def frames(video):
        for frame in video:
            yield from [look(frame.rgb())] * (ceil((frame.index + 1) * rate / 24) - ceil(frame.index * rate / 24))

    with Video(source) as video:
        times = None if rate == 24 else (index / rate for index in count())
        return write_video(target, frames(video), times=times, options={"preset": "veryfast", "crf": "21"})


def repeated(source, target, times):
    """The same packets again and again, so that nothing but the length differs."""
    with av.open(str(target), "w") as output:
        stream, offset = None, 0
        for _ in range(times):
            with av.open(str(source)) as container:
                stream = stream or output.add_stream_from_template(container.streams.video[0])
                packets = [packet for packet in container.demux(video=0) if packet.size]
                length = packets[-1].pts + packets[-1].duration
                for packet in packets:
                    packet.pts, packet.dts, packet.stream = packet.pts + offset, packet.dts + offset, stream
                    output.mux(packet)
            offset += length
    return target


def timed(videos, out, every_frame):
    """Seconds and CPU-seconds."""
    for folder in (out, os.environ["BAC_CACHE"]):
        shutil.rmtree(folder, ignore_errors=True)
    started = np.array([time.perf_counter(), time.process_time()])
    build_dataset(videos, CAST, out, settings=BuildSettings(keep="faces", every_frame=every_frame))
    return np.array([time.perf_counter(), time.process_time()]) - started


def names_in(dataset):
    shots = shots_of(dataset).values()
    return {(s.id, frame.index, box.subject) for s in shots for frame in s.frames for box in frame.boxes if box.subject}


def speed(name, videos, scratch):
    """The quick mode runs before and after the slow one, since the machine's speed drifts."""
    before = [timed(videos, scratch / "quick", False) for _ in range(2)]
    slow = timed(videos, scratch / "slow", True)
    quick = np.median([*before, *(timed(videos, scratch / "quick", False) for _ in range(2))], axis=0)
    ours, theirs = names_in(scratch / "quick"), names_in(scratch / "slow")
    figures = [f"{slow[0]:.1f}", f"{quick[0]:.1f}", *(f"{ratio:.1f}x" for ratio in slow / quick)]
    row = [name, *figures, f"{len(ours & theirs)} of {len(theirs)}", str(len(ours - theirs))]
    print(*row, flush=True)
    return row, min(slow / quick) >= SPEED_UP and len(ours & theirs) >= NAMES_KEPT * len(theirs)


def cut_row(name, clips):
    """`clips` are videos with their true cuts."""
    found = {"BAC": [], "adaptive": [], "content": []}
    for place, path in enumerate(clips):
        with Video(path) as video:
            found["BAC"] += [1000 * place + frame.time for frame, is_cut in mark_cuts(video) if is_cut]
        for method, detector in (("adaptive", scenedetect.AdaptiveDetector), ("content", scenedetect.ContentDetector)):
            found[method] += [
                1000 * place + start.seconds for start, _ in scenedetect.detect(str(path), detector())[1:]
            ]
    true = [1000 * place + cut for place, cuts in enumerate(clips.values()) for cut in cuts]
    return [name, *(f"{f1(cuts, true):.2f}" for cuts in found.values())]


def whole_command(videos, scratch, *options):
    arguments = command("bac", "build", *videos, "--cast", CAST, "--out", scratch / "whole", *options)
    for folder in (scratch / "whole", os.environ["BAC_CACHE"]):
        shutil.rmtree(folder, ignore_errors=True)
    return measure(arguments)


def main():
    if not FOOTAGE.is_dir():
        return print("Skipped: this needs the real footage in ../shared/data/footage.")
    labels = json.loads((FOOTAGE / "labels.json").read_text())["clips"]
    clips = [FOOTAGE / clip for clip in CLIPS]
    with tempfile.TemporaryDirectory() as folder:
        scratch = Path(folder)
        os.environ.update(BAC_CACHE=str(scratch / "cache"), BAC_FACE_MODEL=str(small_weights()))
        # First, since a child's peak counts what its parent held when it forked.
        lengths = {times: repeated(clips[0], scratch / f"{times}.webm", times) for times in (1, 10)}
        memory = {times: whole_command([video], scratch) for times, video in lengths.items()}
        slow = whole_command(clips, scratch, "--every-frame")[0]
        quick = median(whole_command(clips, scratch)[0] for _ in range(3))
        row, met = speed("the two clips", clips, scratch)
        counts = {mode: against_labels(scratch / mode, FOOTAGE) for mode in ("quick", "slow")}
        large = redrawn(clips[0], scratch / "large.mp4", lambda rgb: cv2.resize(rgb, (1920, 800)))
        others = [FOOTAGE / name for name in ("friday.mp4", "tos_lower_third.mp4", "video_01.mp4")]
        rows = [
            row,
            speed("three short clips full of faces", others, scratch)[0],
            speed("1920x800", [large], scratch)[0],
        ]
        cut_rows = [cut_row("the two clips", {clip: labels[clip.name]["cuts"] for clip in clips})]
        for name, look in LOOKS.items():
            cut_rows.append(cut_row(name, {redrawn(clips[0], scratch / "look.mp4", look): labels[CLIPS[0]]["cuts"]}))
        fast = redrawn(clips[0], scratch / "look.mp4", rate=60)
        cut_rows.append(cut_row("repeated to 60 frames a second", {fast: labels[CLIPS[0]]["cuts"]}))
    headings = ["Footage", "Every frame, s", "BAC, s", "Speed-up", "In CPU time", "Named boxes kept", "Added"]
    print(f"\n{table(headings, rows)}\n\nThe whole command: {slow:.1f} s against {quick:.1f} s, {slow / quick:.1f}x\n")
    print(table(["Cut F1", "BAC", "Adaptive", "Content"], cut_rows), end="\n\n")
    print(*(f"{mode}: {dict(figures)}" for mode, figures in counts.items()), sep="\n")
    print(
        *(f"{times}x as long: {seconds:.1f} s, {peak:.0f} MiB" for times, (seconds, peak) in memory.items()), sep="\n"
    )
    ours, theirs = counts.values()
    met &= ours["cut F1"] >= CUT_F1 and not ours["wrong"] and ours["named"] >= 0.85 * ours["visible"]
    met &= ours["named elsewhere"] > theirs["named elsewhere"] and memory[10][1] <= MEMORY * memory[1][1]
    raise SystemExit(0 if met else "A target was missed.")


if __name__ == "__main__":
    main()
