"""A contact sheet of exactly what a model is given."""

import math
import unicodedata
from collections.abc import Sequence
from pathlib import Path

from PIL import Image, ImageDraw, ImageFont

from ..errors import BacError
from ..storage import atomic_write
from .view import GroundedShot

_GAP = 16
_LINE = 26
_PAPER, _INK, _NOTE = "#ffffff", "#111111", "#0b5cad"


def contact_sheet(view: GroundedShot, images: Sequence[bytes]) -> Image.Image:
    """The frames, pixel for pixel, beside the prompt. What the model does not see is written in blue."""
    shot, font = view.shot, ImageFont.load_default(18)
    frames = [picture.image for picture in view.pictures(images)]
    width, height = frames[0].size
    columns = min(2, len(frames))
    cell_width, cell_height = max(width, 260) + _GAP, height + _LINE + _GAP
    text_left, text_width = _GAP + columns * cell_width, 760
    lines = [(line, colour) for text, colour in _paragraphs(view) for line in _wrap(text, font, text_width)]

    sheet_height = _GAP + max(math.ceil(len(frames) / columns) * cell_height, len(lines) * _LINE + _GAP)
    sheet = Image.new("RGB", (text_left + text_width + _GAP, sheet_height), _PAPER)
    pen = ImageDraw.Draw(sheet)
    for number, (frame, position) in enumerate(zip(frames, view.shown, strict=True)):
        left, top = _GAP + number % columns * cell_width, _GAP + number // columns * cell_height
        pen.text((left, top), f"Frame {number + 1}, {shot.frames[position].time:.2f} s, {width}x{height}", _NOTE, font)
        sheet.paste(frame, (left, top + _LINE))
    for row, (line, colour) in enumerate(lines):
        pen.text((text_left, _GAP + row * _LINE), line, colour, font)
    return sheet


def check_sheet_path(path: Path, *, overwrite: bool = False) -> None:
    if path.suffix.lower() != ".png":
        raise BacError(f"{path}: must end in .png, which keeps the pixels exact")
    if path.exists() and not overwrite:
        raise BacError(f"{path}: exists. Pass --overwrite to replace it.")


def save_sheet(sheet: Image.Image, path: Path, *, overwrite: bool = False) -> None:
    check_sheet_path(path, overwrite=overwrite)
    with atomic_write(path) as file:
        sheet.save(file, "PNG", compress_level=3)


def _paragraphs(view: GroundedShot) -> list[tuple[str, str]]:
    shot = view.shot
    cast = ", ".join(f"{label} is {name}" for name, label in view.labels.items()) or "nobody has a label"
    cast = unicodedata.normalize("NFKD", cast).encode("ascii", "ignore").decode()  # Pillow's own font has no accents
    paragraphs = [(f"{shot.id}\nGrounding {view.grounding.id}: {cast}\n", _NOTE)]
    if shot.questions:
        paragraphs.append((view.prompt(shot.questions[0]), _INK))
        paragraphs.append(("\nEach question is asked on its own, with the same frames and words:", _NOTE))
        for question in shot.questions:
            paragraphs.append((view.with_labels(question.text), _INK))
            paragraphs.append((f"    {question.type}; the answer is {view.gold(question)}", _NOTE))
    else:
        paragraphs.append((view.caption_prompt(), _INK))
    if shot.caption:
        paragraphs.append((f"\nReference caption: {view.with_labels(shot.caption)}", _NOTE))
    return paragraphs


def _wrap(text: str, font: ImageFont.FreeTypeFont | ImageFont.ImageFont, width: int) -> list[str]:
    lines = []
    for line in text.split("\n"):
        while font.getlength(line) > width:
            fits = next(length for length in range(1, len(line) + 1) if font.getlength(line[: length + 1]) > width)
            cut = line.rfind(" ", 1, fits + 1) + 1 or fits
            lines.append(line[:cut])
            line = line[cut:]
        lines.append(line)
    return lines
