"""A sheet of a dataset's shots with their tracks drawn, for a person to check the names."""

from collections.abc import Sequence
from pathlib import Path

from matplotlib import get_data_path
from PIL import Image, ImageDraw, ImageFont

from bac_tasks.grounding.drawing import COLOURS
from bac_tasks.grounding.geometry import spread
from bac_tasks.shots import Shot, ShotDataset
from bac_tasks.shots.dataset import all_splits
from bac_tasks.shots.jpeg import decode_frame

from ..video.takes import FRAMES_A_SHOT

_CELL, _GAP, _HEADING = 240, 4, 22
_UNNAMED = (190, 190, 190)


def preview_sheet(dataset: str | Path, most: int = 40) -> Image.Image:
    """A row for each shot, in the order of the footage; for `most` spread over it, if more have faces."""
    everything = [(split, shot) for split in all_splits(dataset) for shot in split.shots.values()]
    shots = [entry for entry in everything if any(frame.boxes for frame in entry[1].frames)] or everything
    shots.sort(key=lambda entry: (entry[1].movie, entry[1].clip, entry[1].index))
    shots = [shots[place] for place in spread(most, len(shots))]
    names = dict.fromkeys(name for _, shot in shots for name in shot.boxed_subjects())
    colours = {name: COLOURS[place % len(COLOURS)] for place, name in enumerate(names)}
    font = ImageFont.truetype(Path(get_data_path(), "fonts/ttf/DejaVuSans.ttf"), 12)  # Pillow's own has no accents
    rows = [_row(split, shot, colours, font) for split, shot in shots]
    sheet = Image.new("RGB", (max(row.width for row in rows), sum(row.height for row in rows)), "white")
    top = 0
    for row in rows:
        sheet.paste(row, (0, top))
        top += row.height
    return sheet


def _row(
    split: ShotDataset, shot: Shot, colours: dict[str, tuple[int, int, int]], font: ImageFont.FreeTypeFont
) -> Image.Image:
    scale = _CELL / max(shot.width, shot.height)
    size = max(1, round(shot.width * scale)), max(1, round(shot.height * scale))
    row = Image.new("RGB", (_GAP + FRAMES_A_SHOT * (_CELL + _GAP), _HEADING + size[1] + _GAP), "white")
    heading = (
        f"{shot.id}   {shot.start:.2f} to {shot.end:.2f} s   {split.split}   {' '.join((shot.caption or '').split())}"
    )
    ImageDraw.Draw(row).text((_GAP, _GAP), heading, "black", font)
    images: Sequence[bytes] = split.images(shot)
    for column, place in enumerate(spread(FRAMES_A_SHOT, len(images))):
        cell = Image.fromarray(decode_frame(images[place], shot.width, shot.height)).resize(size, reducing_gap=2)
        pen = ImageDraw.Draw(cell)
        for order, box in enumerate(shot.frames[place].boxes):
            colour = colours.get(box.subject or "", _UNNAMED)
            pen.rectangle([scale * value for value in (box.x1, box.y1, box.x2, box.y2)], outline=colour, width=2)
            if box.subject or box.person:
                tag = (box.subject or f"#{box.person}") + ("" if box.score is None else f" {box.score:.2f}")
                left = max(0, min(scale * box.x1, size[0] - font.getlength(tag)))
                top = scale * box.y1 - 15 if order % 2 else scale * box.y2  # neighbours' names would collide
                corner = left, min(max(top, 0), size[1] - 15)
                pen.text(corner, tag, colour, font, stroke_width=2, stroke_fill="black")
        row.paste(cell, (_GAP + column * (_CELL + _GAP), _HEADING))
    return row
