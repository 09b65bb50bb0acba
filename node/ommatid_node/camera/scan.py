"""`ommatid-node scan`: what a camera would report from a recording, as fast as it can be read."""

import json
import logging
from dataclasses import replace
from pathlib import Path

import cv2
import numpy as np

from ommatid_node.camera.config import load_watch_settings
from ommatid_node.errors import OmmatidError
from ommatid_node.sources.files import VideoFile, is_image_file
from ommatid_node.watching.reports import Report, WatchSettings
from ommatid_node.watching.watcher import Watcher

log = logging.getLogger(__name__)

SHEET = "contact-sheet.jpg"
_TILE, _CAPTION, _COLUMNS = 160, 20, 8  # pixels, pixels, tiles
_MOST_TILES = 400
_BACKDROP = 128


def scan(video: Path, config: Path | None, out: Path | None) -> None:
    cv2.setNumThreads(1)
    settings = replace(load_watch_settings(config), loop=False) if config else WatchSettings()
    if settings.capture == "trigger":
        raise OmmatidError(f'{config} has capture = "trigger", so nothing is reported unasked')
    if video.exists() and (not video.is_file() or is_image_file(video)):
        raise OmmatidError(f"{video} is not a video file")
    video.open("rb").close()  # OpenCV would not say why it cannot read it
    count, tiles = 0, []
    with VideoFile(video, loop=False) as source:
        if out:
            _make_empty_folder(out)
        watcher = Watcher(source, settings)
        while not watcher.finished:
            for report in watcher.step():
                count += 1
                record = _record(report, source.reduction)
                if out:
                    path = out / f"{count:04}-at-{report.captured:.2f}s.png"
                    _save(path, report.cutout)
                    record["file"] = str(path)
                    if count <= _MOST_TILES:
                        tiles.append(_tile(report.cutout, f"{count}: {report.captured:.2f} s"))
                print(json.dumps(record), flush=True)
    if out:
        _save(out / SHEET, _sheet(tiles or [_tile(np.zeros((1, 1, 4), np.uint8), "no reports")]))
        if count > _MOST_TILES:
            log.info("the contact sheet shows the first %d cutouts", _MOST_TILES)
    log.info("%d %s", count, "report" if count == 1 else "reports")


def _make_empty_folder(folder: Path) -> None:
    folder.mkdir(parents=True, exist_ok=True)
    if any(folder.iterdir()):
        raise OmmatidError(f"{folder} is not empty; remove it, or give --out another folder")


def _record(report: Report, reduction: float) -> dict[str, object]:
    return {
        "time": round(report.captured, 3),
        "box": [round(value * reduction) for value in report.box or ()],
        "entered": round(report.entered, 3),
        "left": None if report.left is None else round(report.left, 3),
    }


def _save(path: Path, picture: np.ndarray) -> None:
    path.write_bytes(cv2.imencode(path.suffix, picture)[1].tobytes())


def _tile(cutout: np.ndarray, caption: str) -> np.ndarray:
    picture = np.where(cutout[..., 3:] > 0, cutout[..., :3], np.uint8(_BACKDROP))
    scale = (_TILE - 4) / max(picture.shape[:2])
    height, width = (max(1, round(side * scale)) for side in picture.shape[:2])
    tile = np.full((_TILE + _CAPTION, _TILE, 3), _BACKDROP, np.uint8)
    top, left = (_TILE - height) // 2, (_TILE - width) // 2
    method = cv2.INTER_AREA if scale < 1 else cv2.INTER_LINEAR
    resized = cv2.resize(picture, (width, height), interpolation=method)
    tile[top : top + height, left : left + width] = resized
    place = 4, _TILE + _CAPTION - 6
    cv2.putText(tile, caption, place, cv2.FONT_HERSHEY_SIMPLEX, 0.45, (255, 255, 255))
    return tile


def _sheet(tiles: list[np.ndarray]) -> np.ndarray:
    columns = min(_COLUMNS, len(tiles))
    tiles = tiles + [np.full_like(tiles[0], _BACKDROP)] * (-len(tiles) % columns)
    return np.vstack([np.hstack(tiles[at : at + columns]) for at in range(0, len(tiles), columns)])
