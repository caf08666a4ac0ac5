"""The web app. Items and videos are asked for by number, so no request can name a file."""

import gc
import secrets
import socket
from collections.abc import Callable, Sequence
from pathlib import Path
from typing import Annotated, Any, TypeVar

import uvicorn
from fastapi import Body, FastAPI, HTTPException, Request
from fastapi.exceptions import RequestValidationError
from fastapi.responses import FileResponse, JSONResponse, Response
from fastapi.staticfiles import StaticFiles

from bac_tasks.errors import BacError
from bac_tasks.garbage import collection_paused
from bac_tasks.grounding import DEFAULT_GROUNDING, GROUNDINGS, grounding_named
from bac_tasks.shots import STREET
from bac_tasks.shots.dataset import own_folder
from bac_tasks.shots.review_report import review_report

from ..building.locating import VideoFinder
from . import pictures
from .desk import Conflict, Desk, View
from .export import export_reviewed, next_version
from .guard import Guard
from .log import Change
from .playback import Playback
from .revision import faces_of
from .shot_view import ShotAction, describe_shot, shot_change
from .track_view import TrackAction, describe_track, portraits, track_change

Item = TypeVar("Item")
Version = Annotated[str, Body()]


def serve(
    dataset: str | Path, reviewer: str, *, videos: Path | None = None, port: int = 0, say: Callable[[str], None] = print
) -> None:
    """Until it is interrupted. `say` gets the address, once that answers."""
    if not reviewer.strip():
        raise BacError("a reviewer needs a name, for the log")
    with collection_paused():
        desk, token = Desk(own_folder(dataset), reviewer.strip()), secrets.token_urlsafe(24)
        gc.freeze()  # the index and the log stay, and a collection would hold up a request
    app = Guard(review_app(desk, VideoFinder(desk.manifest.videos, videos)), token)
    try:
        listener = socket.create_server(("127.0.0.1", port))
    except (OSError, OverflowError) as error:
        raise BacError(f"the port {port} cannot be used: {error}") from error
    listener.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
    say(f"http://127.0.0.1:{listener.getsockname()[1]}/{token}/")
    settings: dict[str, Any] = {"log_level": "warning", "lifespan": "off", "ws": "none", "proxy_headers": False}
    uvicorn.Server(uvicorn.Config(app, timeout_graceful_shutdown=1, **settings)).run([listener])


def review_app(desk: Desk, finder: VideoFinder) -> FastAPI:
    app = FastAPI(openapi_url=None)
    for kind in (BacError, OSError, RequestValidationError):
        app.add_exception_handler(kind, _problem)
    _add_items(app, desk)
    _add_pictures(app, desk)
    _add_videos(app, desk, finder)
    app.mount("/", StaticFiles(directory=Path(__file__).with_name("page"), html=True))
    return app


def _add_items(app: FastAPI, desk: Desk) -> None:
    def check(view: View, number: int) -> None:
        _at(range(desk.progress()[view]["of"]), number)

    def described(view: View, number: int, **more: Any) -> dict[str, Any]:
        item = (describe_shot if view == "shots" else describe_track)(desk, number)
        where = {"number": number, "version": desk.version(view, number), "next": desk.next_open(view, number)}
        return item | where | more | {"progress": desk.progress()}

    @app.get("/api/start")
    def start() -> dict[str, Any]:
        has_masks = desk.index.shot(desk.index.rows[0]).collection == STREET
        with desk.current():
            return {
                "dataset": desk.manifest.name,
                "reviewer": desk.reviewer,
                "groundings": list(dict.fromkeys([DEFAULT_GROUNDING.id, *GROUNDINGS, *["mask"] * has_masks])),
                "progress": desk.progress(),
                "first": {"shots": desk.next_open("shots", -1), "tracks": desk.next_open("tracks", -1)},
                "has_text": any(split.questions for split in desk.manifest.splits.values()),
            }

    @app.get("/api/{view}/{number}")
    def item(view: View, number: int) -> dict[str, Any]:
        check(view, number)
        with desk.current():
            return described(view, number)

    def changed(view: View, number: int, version: str, change: Callable[[], Change]) -> dict[str, Any]:
        check(view, number)
        with desk.current():
            return described(view, number, line=desk.change(view, number, version, change))

    @app.post("/api/shots/{number}")
    def change_shot(number: int, version: Version, action: Annotated[ShotAction, Body()]) -> dict[str, Any]:
        return changed("shots", number, version, lambda: shot_change(desk, number, action))

    @app.post("/api/tracks/{number}")
    def change_track(number: int, version: Version, action: TrackAction) -> dict[str, Any]:
        return changed("tracks", number, version, lambda: track_change(desk, number, action))

    @app.post("/api/{view}/{number}/undo/{line}")
    def undo(view: View, number: int, line: int) -> dict[str, Any]:
        check(view, number)
        with desk.current():
            desk.undo(view, number, line)
            return described(view, number)

    @app.post("/api/export")
    def export() -> dict[str, Any]:
        out = next_version(desk.folder)
        return {"folder": str(out), "report": review_report(export_reviewed(desk.folder, out).reviews[-1])}


def _add_pictures(app: FastAPI, desk: Desk) -> None:
    @app.get("/frames/{number}/{place}")
    def frame(number: int, place: int, grounding: str, width: int = 10_000) -> Response:
        stored = desk.index.shot(row := _at(desk.index.rows, number))
        _at(stored.frames, place)
        with desk.current():
            shot = desk.state(stored).revision.applied_to(stored)
        images = desk.index.images(row)
        return _picture(pictures.grounded_frame(shot, images, grounding_named(grounding), place, width))

    @app.get("/faces/{number}/{face}")
    def face(number: int, face: int) -> Response:
        shot = desk.index.shot(row := _at(desk.index.rows, number))
        boxes = _at(list(faces_of(shot).values()), face)
        place, box = boxes[len(boxes) // 2]
        return _picture(pictures.portrait(shot, desk.index.images(row)[place], box))

    @app.get("/portraits/{number}/{order}")
    def portrait(number: int, order: int) -> Response:
        row, shot, place, box = _at(portraits(desk, _at(desk.tracks, number)), order)
        return _picture(pictures.portrait(shot, desk.index.images(row)[place], box))


def _add_videos(app: FastAPI, desk: Desk, finder: VideoFinder) -> None:
    videos, playbacks = {track.key: track.video for track in desk.tracks}, dict[str, Playback]()

    def playback(key: str) -> Playback:
        if key not in videos:
            raise HTTPException(404)
        with desk.current():  # so that two tabs do not both convert it
            if key not in playbacks:
                playbacks[key] = Playback(finder.find(videos[key]))
        return playbacks[key]

    @app.get("/videos/{key}/state")
    def state(key: str) -> dict[str, Any]:
        try:
            found = playback(key)
        except BacError as error:
            return {"problem": str(error)}
        return {"ready": bool(found.file), "share": found.share, "problem": found.problem}

    @app.get("/videos/{key}")
    def video(key: str) -> Response:
        if not (file := playback(key).file):
            raise HTTPException(404)
        return FileResponse(file, media_type=f"video/{file.suffix[1:].lower()}")


def _at(items: Sequence[Item], place: int) -> Item:
    if not 0 <= place < len(items):
        raise HTTPException(404, "There is no such item.")
    return items[place]


def _picture(jpeg: bytes) -> Response:
    """Its address changes with its content, so the page can fetch it ahead."""
    return Response(jpeg, media_type="image/jpeg", headers={"Cache-Control": "private, max-age=600"})


def _problem(request: Request, error: Exception) -> Response:
    if isinstance(error, RequestValidationError):
        first = error.errors()[0]
        return JSONResponse({"detail": f"{first['loc'][-1]}: {first['msg']}"}, 422)
    status = 409 if isinstance(error, Conflict) else 422 if isinstance(error, BacError) else 500
    return JSONResponse({"detail": str(error)}, status)
