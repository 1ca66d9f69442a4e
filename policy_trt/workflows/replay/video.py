"""A replay as a video. Importing this module needs the `plot` extra."""

import math
from collections import deque
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import numpy as np
from matplotlib import colormaps
from PIL import Image, ImageDraw, ImageFont

from policy_trt.errors import InputError
from policy_trt.extras import require
from policy_trt.geometry.camera import camera_of
from policy_trt.geometry.depth_image import rescaled, to_metres
from policy_trt.navigation.guard import Verdict
from policy_trt.navigation.sight import LEGEND, judged_candidates
from policy_trt.settings import PilotSettings
from policy_trt.storage import scratch_in
from policy_trt.workflows.replay.summary import Picture

RATE_HZ = 10
_WIDTH, _HEIGHT, _MAP, _CAPTION = 800, 272, 320, 48
_PIXELS_PER_M, _FARTHEST_M, _SHADES, _SLICE_M, _POINTS = 22, 16.0, 12, 1.0, 16
_BACKGROUND, _TEXT, _CHOSEN, _ROUTE = (18, 20, 26), (235, 235, 235), (0, 255, 255), (190, 190, 60)
_KINDS = {".mp4": {"codec": "libx264"}, ".webm": {"codec": "libvpx-vp9"}, ".gif": {}, ".webp": {}}
# These two kinds are held in memory until their end.
_LONGEST_ANIMATION_S = 120


def check_video_name(path: Path) -> None:
    require("imageio", "--video")
    if path.suffix.lower() not in _KINDS:
        raise InputError(f"{path} is not a kind of video. End its name in {', '.join(_KINDS)}.")


@contextmanager
def filming(path: Path, settings: PilotSettings) -> Iterator["Film"]:
    imageio, suffix = require("imageio.v2", "--video"), path.suffix.lower()
    options: dict[str, Any] = _KINDS[suffix] | {"fps": RATE_HZ}
    if not _KINDS[suffix]:
        options = {"duration": 1000 // RATE_HZ, "loop": 0, "lossless": True, "method": 4}
    path.parent.mkdir(parents=True, exist_ok=True)
    with scratch_in(path.parent) as scratch:
        with imageio.get_writer(scratch / f"video{suffix}", mode="I", **options) as writer:
            film = Film(writer, settings, math.inf if _KINDS[suffix] else _LONGEST_ANIMATION_S)
            yield film
            if not film.frames:
                raise InputError("No frame was usable, so there is no video. Leave out --video.")
        (scratch / f"video{suffix}").replace(path)


class Film:
    """The camera's image beside the map from above, each with the candidates and the path."""

    def __init__(self, writer: Any, settings: PilotSettings, longest_s: float) -> None:
        self.frames, self._began = 0, math.nan
        self._writer, self._settings, self._longest_s = writer, settings, longest_s
        self._font = ImageFont.load_default(13)
        self._shades = colormaps["bone"](np.linspace(0.9, 0.15, _SHADES), bytes=True)[:, :3]
        self._trail: deque[np.ndarray] = deque(maxlen=20 * RATE_HZ)

    def add(self, picture: Picture) -> None:
        self._began = self._began if self.frames else picture.time
        if picture.time - self._began > self._longest_s:
            raise InputError(f"This kind of video holds {self._longest_s} s at most. Use .mp4.")
        image = None
        while self.frames <= (picture.time - self._began) * RATE_HZ:
            image = np.asarray(self._draw(picture)) if image is None else image
            self._writer.append_data(image)
            self.frames += 1

    def _draw(self, picture: Picture) -> Image.Image:
        plan, lines = picture.plan, list[Any]()
        if picture.sight is not None and len(picture.sight.route):
            lines.append((picture.sight.route, _ROUTE, 1))
        for verdict, line in reversed(judged_candidates(plan, _POINTS) if plan else []):
            lines.append((line, _colour(verdict), 1))
        if plan and plan.trajectory:
            lines.append((plan.trajectory.path.points(_POINTS), _CHOSEN, 3))
        page = Image.new("RGB", (_WIDTH, _HEIGHT + _CAPTION), _BACKGROUND)
        page.paste(self._seen(picture, lines), (0, 0))
        page.paste(self._from_above(picture, lines), (_WIDTH - _MAP, 0))
        pen, left = ImageDraw.Draw(page), 8.0
        caption = f"{picture.time:6.1f} s   {picture.speed:.1f} m/s   {picture.status}"
        pen.text((left, _HEIGHT + 6), caption[:120], _TEXT, self._font)
        keys = [
            ("chosen", _CHOSEN),
            ("route", _ROUTE),
            *((LEGEND[v][0], _colour(v)) for v in LEGEND),
        ]
        for name, colour in keys:
            pen.text((left, _HEIGHT + 26), name, colour, self._font)
            left += pen.textlength(name, self._font) + 16
        return page

    def _seen(self, picture: Picture, lines: list[Any]) -> Image.Image:
        frame, pose, size = picture.frame, picture.camera_pose, (_WIDTH - _MAP, _HEIGHT)
        metres = np.nan_to_num(to_metres(rescaled(frame.pixels, self._settings.depth_scale)))
        levels = np.sqrt(metres.clip(0, _FARTHEST_M) / _FARTHEST_M) * (_SHADES - 1)
        colours = self._shades[np.where(metres > 0, levels, _SHADES - 1).astype(int)]
        image = Image.fromarray(colours).resize(size, Image.Resampling.NEAREST)
        camera = camera_of(frame.pixels.shape, frame.camera, self._settings.camera_fov_deg)
        pen, scale = ImageDraw.Draw(image), np.divide(size, (camera.width, camera.height))
        for line, colour, width in lines:
            projected = (line - pose.position) @ pose.rotation @ camera.projection().T
            ahead = projected[projected[:, 2] > 0.4]
            pen.line((ahead[:, :2] / ahead[:, 2:] * scale).ravel().tolist(), colour, width)
        return image

    def _from_above(self, picture: Picture, lines: list[Any]) -> Image.Image:
        """With x to the right, and the vehicle in the middle."""
        image, here = Image.new("RGB", (_MAP, _HEIGHT), _BACKGROUND), picture.camera_pose.position
        pen = ImageDraw.Draw(image)

        def placed(points: Any) -> np.ndarray:
            offsets = (np.reshape(points, (-1, 3))[:, :2] - here[:2]).clip(-1e3, 1e3)
            return np.add(offsets * (_PIXELS_PER_M, -_PIXELS_PER_M), (_MAP / 2, _HEIGHT / 2))

        def dots(points: Any, radius: float, colour: Any) -> None:
            for x, y in np.unique(placed(points).round(), axis=0).tolist():
                pen.ellipse((x - radius, y - radius, x + radius, y + radius), colour)

        self._trail.append(here)
        pen.line(placed(self._trail).ravel().tolist(), "slategray")
        if picture.sight is not None:
            obstacles = picture.sight.obstacles
            dots(obstacles[abs(obstacles[:, 2] - here[2]) < _SLICE_M], 1, _TEXT)
        for line, colour, width in lines:
            pen.line(placed(line).ravel().tolist(), colour, width)
        dots(picture.movers[:, :3], 7, _colour(Verdict.CROSSED))
        dots(picture.goal if picture.goal is not None else [], 5, "orange")
        dots(here, self._settings.vehicle_radius * _PIXELS_PER_M, "tomato")
        return image


def _colour(verdict: Verdict) -> tuple[int, ...]:
    return tuple(round(255 * share) for share in LEGEND[verdict][1])
