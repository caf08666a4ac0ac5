"""A small release, with AVI clips whose every frame shows its own number."""

import gzip
import io
import json

import av
import numpy as np
from PIL import Image

SIZE = (96, 64)


def write_clip(path, frames=30, size=SIZE):
    path.parent.mkdir(parents=True, exist_ok=True)
    with av.open(str(path), "w") as container:
        stream = container.add_stream("mpeg4", rate=24, options={"bf": "2", "qmax": "2"})  # with B-frames
        stream.width, stream.height = size
        for index in range(frames):
            pixels = np.zeros((size[1], size[0], 3), np.uint8)
            pixels[:, : size[0] // 2] = 8 * index
            pixels[:, size[0] // 2 :, 0] = 255
            container.mux(stream.encode(av.VideoFrame.from_ndarray(pixels, format="rgb24")))
        container.mux(stream.encode())


def number_shown(jpeg):
    return round(np.asarray(Image.open(io.BytesIO(jpeg)))[8:-8, 8:32].mean() / 8)


def person(actor, x=4, track=1):
    return {"actor": actor, "character": actor and "Part", "bbox": [x, 4, x + 20, 30], "track_id": track, "score": 0.5}


def record(clip="clip_a", shot=0, frames=(0, 5, 11), actors=("Sam Hale", "J. K. Roe"), answer="Sam", **more):
    people = [person(actor, 4 + 22 * place, place + 1) for place, actor in enumerate(actors)]
    return {
        "movie": "0001_Film",
        "source_clip": clip,
        "dataset": "lsmdc",
        "video": f"data/videos/lsmdc/0001_Film/{clip}.avi",
        "shot_index": shot,
        "shot_start_second": 0.0,
        "shot_end_second": 1.25,
        "fps": 24.0,
        "frame_width": SIZE[0],
        "frame_height": SIZE[1],
        "total_video_frames": 30,
        "caption": "Someone waves.",
        "questions": [{"id": "Q1", "type": "action", "question": "Who waves?", "answer": answer}],
        "frames": [
            {"frame_order": order, "frame_index": index, "timestamp": round(index / 24, 3), "persons": people}
            for order, index in enumerate(frames)
        ],
    } | more


def write_release(root, records, clips=True):
    (root / "shot_captions").mkdir(parents=True, exist_ok=True)
    lines = "".join(json.dumps(entry) + "\n" for entry in records)
    (root / "shot_captions" / "test.jsonl.gz").write_bytes(gzip.compress(lines.encode()))
    for video in {entry["video"] for entry in records} if clips else ():
        write_clip(root / video.removeprefix("data/"))
    return root
