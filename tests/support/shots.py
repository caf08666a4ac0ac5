"""Small shots and datasets, written out in full."""

from PIL import Image

from bac_tasks.shots import Box, DatasetWriter, Frame, Provenance, Question, Shot, Subject
from bac_tasks.shots.jpeg import encode_frame

PROVENANCE = Provenance(source="test", description="Made by a test.", terms="None.", shareable=True)


def box(name, x1=10, y1=10, x2=50, y2=60, **more):
    return Box(subject=name, x1=x1, y1=y1, x2=x2, y2=y2, **more)


def make_shot(*frames, questions=(), id="movie/clip/shot0", size=(400, 400), **more):
    """Each of `frames` is a list of boxes; each of `questions` is a text and its answer."""
    names = dict.fromkeys(box.subject for boxes in frames for box in boxes if box.subject)
    movie, clip, _ = id.split("/")
    fields = {
        "id": id,
        "movie": movie,
        "clip": clip,
        "index": 0,
        "start": 0,
        "end": 1,
        "fps": 24,
        "width": size[0],
        "height": size[1],
        "subjects": [Subject(name=name) for name in names],
        "frames": [Frame(index=index, time=index / 24, boxes=boxes) for index, boxes in enumerate(frames)],
        "questions": [
            Question(id=f"Q{number}", type="action", text=text, answer=answer)
            for number, (text, answer) in enumerate(questions, 1)
        ],
    }
    return Shot(**fields | more)


def plain_frames(shot, colour=(90, 90, 90)):
    return [encode_frame(Image.new("RGB", (shot.width, shot.height), colour))] * len(shot.frames)


def write_dataset(folder, shots, colour=(90, 90, 90), name="made", **options):
    with DatasetWriter(folder, **options) as writer:
        writer.add("test", "all", ((shot, plain_frames(shot, colour)) for shot in shots))
        writer.finish(name, PROVENANCE)
    return folder
