"""Draws a solid that is one cross-section, scaled by a profile along its height."""

from dataclasses import dataclass

import cv2
import numpy as np

from ommatid_host.demo.synthetic.paint import Wrap

_ELEVATION = np.radians(20)
_LIGHT = np.array([-0.48, 0.52, 0.71], np.float32)  # right, up, towards the camera
_HIGHLIGHT = np.array([-0.27, 0.47, 0.84], np.float32)
_OVERSAMPLING = 1.5
_TURN = np.linspace(-np.pi, np.pi, 721)


@dataclass(frozen=True)
class Solid:
    profile: tuple[tuple[float, float], ...]  # (height, radius) from the bottom up
    wrap: Wrap  # once around, and from the top down; its first row also covers the lid
    squareness: float = 2  # of the cross-section: 2 is round, and 20 a box
    depth: float = 1  # as a share of the width
    ribs: int = 0
    gloss: float = 0.4


def _section(solid: Solid) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """For each direction of _TURN: the radius, the normal's direction and the way around so far."""
    power = solid.squareness
    radius = (abs(np.sin(_TURN)) ** power + abs(np.cos(_TURN) / solid.depth) ** power) ** (
        -1 / power
    )
    if solid.ribs:
        radius *= 0.92 + 0.08 * abs(np.sin(_TURN * solid.ribs / 2))
    across, towards = np.gradient(radius * np.sin(_TURN)), np.gradient(radius * np.cos(_TURN))
    way = np.cumsum(np.hypot(across, towards))
    return radius, np.arctan2(-towards, across), way / way[-1]


def draw(solid: Solid, angle: float, size: int) -> np.ndarray:
    turn = float(np.radians(angle % 360))
    radius, facing, way = _section(solid)
    sine, cosine = float(np.sin(_ELEVATION)), float(np.cos(_ELEVATION))
    heights, radii = np.array(solid.profile).T
    levels = np.linspace(0, heights[-1], round(size * _OVERSAMPLING))
    widths = np.interp(levels, heights, radii)
    slopes = np.gradient(cv2.GaussianBlur(widths, (1, 0), 0.01, sigmaY=size / 60).ravel(), levels)

    # Painting the slices from the bottom up leaves each pixel with the nearest one's number.
    ring = (radius * [np.sin(_TURN + turn), np.cos(_TURN + turn) * sine]).T[::10]
    slices = widths[:, None, None] * ring
    slices[..., 1] -= levels[:, None] * cosine
    corner = np.array([slices[..., 0].min(), slices[..., 1].min()])
    extent = np.array([slices[..., 0].max(), slices[..., 1].max()]) - corner
    scale = float(size * _OVERSAMPLING / extent.max())
    canvas = np.zeros(np.ceil(extent[::-1] * scale).astype(int) + 1, np.uint16)
    for number, polygon in enumerate(((slices - corner) * scale * 16).astype(np.int32), 1):
        cv2.fillConvexPoly(canvas, polygon, (number,), shift=4)

    covered = np.flatnonzero(canvas > 0)
    level = canvas.take(covered).astype(np.intp) - 1
    rows, columns = np.indices(canvas.shape, np.float32).reshape(2, -1).take(covered, axis=1)
    levels, widths, slopes = np.array([levels, widths, slopes], np.float32)
    across = columns / scale + float(corner[0])
    towards = (rows / scale + float(corner[1]) + levels[level] * cosine) / sine
    direction = (np.arctan2(across, towards) - turn + 5 * np.pi) * (360 / np.pi) + 0.5
    direction = direction.astype(np.intp) % 720
    distance = np.sqrt(across * across + towards * towards)
    is_flat = distance < widths[level] * radius[direction] - 6 / scale

    rise = np.where(is_flat, np.float32(50), -slopes[level])
    bearing = (facing + turn).astype(np.float32)[direction]
    normals = np.stack([np.sin(bearing), rise, np.cos(bearing)]) / np.sqrt(1 + rise * rise)
    diffuse = 0.52 + 0.56 * np.maximum(_LIGHT @ normals, 0)
    shine = solid.gloss * 200 * np.exp(25 * (_HIGHLIGHT @ normals - 1))

    tall, wide = solid.wrap.pixels.shape[:2]
    texel = ((1 - levels / levels[-1]) * (tall - 1)).astype(np.intp)[level] * wide
    texel += (way * (wide - 1)).astype(np.intp)[direction]
    planes = np.zeros((4, *canvas.shape), np.uint8)
    for plane, paint in zip(
        planes, solid.wrap.pixels.reshape(-1, 3).take(texel, 0).T, strict=False
    ):
        plane.put(covered, np.minimum(paint * diffuse + shine, 255).astype(np.uint8))
    planes[3].put(covered, 255)
    picture = cv2.merge(list(planes))
    width, height = np.maximum(1, np.round(extent / extent.max() * size)).astype(int).tolist()
    picture = cv2.resize(picture, (width, height), interpolation=cv2.INTER_AREA)
    return cv2.cvtColor(picture, cv2.COLOR_mRGBA2RGBA)
