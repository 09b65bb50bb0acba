"""Decides which blobs of a look belong to which tracks."""

import itertools
from collections.abc import Sequence
from typing import NamedTuple

from ommatid_node.watching.background import SIDE
from ommatid_node.watching.blobs import Blob, common_area, gap, joined
from ommatid_node.watching.silhouette import Box
from ommatid_node.watching.tracks import Track

_FASTEST = 2.5 * SIDE  # pixels a second, for a track whose speed is not known yet
_ESTABLISHED = 3  # looks


class Matches(NamedTuple):
    followed: dict[Track, Blob]
    merged: dict[Track, Track]  # tracks whose object has gone into the blob of another
    new: list[Blob]


def match(tracks: Sequence[Track], blobs: Sequence[Blob], now: float) -> Matches:
    expected = {track: track.expected(now) for track in tracks}
    pairs = [
        (fit, track, index)
        for track in tracks
        for index, blob in enumerate(blobs)
        if (fit := _fit(track, expected[track], blob, now)) > 0
    ]
    owners: dict[int, Track] = {}
    pieces: dict[Track, list[Blob]] = {}
    for _, track, index in sorted(pairs, key=lambda pair: -pair[0]):
        if index not in owners and track not in pieces:
            owners[index], pieces[track] = track, [blobs[index]]

    merged = {}
    for track, main in itertools.permutations(sorted(pieces, key=lambda t: t.number), 2):
        if main.number < track.number and track in pieces and main in pieces:
            is_kin = track.family == main.family and not track.rest and not track.travel.has_passed
            if is_kin and are_close(pieces[track][0], pieces[main][0]):
                pieces[main] += pieces.pop(track)
                owners = {at: main if owner is track else owner for at, owner in owners.items()}
                merged[track] = main
    for track in tracks:
        if track not in pieces and track not in merged:
            for index, owner in owners.items():
                if _share_inside(expected[track], blobs[index].box) > 0.5:
                    merged[track] = owner

    new: list[list[Blob]] = []
    for index, blob in enumerate(blobs):
        if index in owners:
            continue
        groups = [(group, expected[track]) for track, group in pieces.items()]
        for group, box in [*groups, *((group, None) for group in new)]:
            if _is_piece(blob, group[0], box):
                group.append(blob)
                break
        else:
            new.append([blob])
    followed = {track: joined(group) for track, group in pieces.items()}
    return Matches(followed, merged, [joined(group) for group in new])


def _fit(track: Track, expected: Box, blob: Blob, now: float) -> float:
    """Positive if the blob may be the track's. Overlap counts for more than nearness."""
    if gap(expected, blob.box) > SIDE / 4:
        return 0
    sizes = min(blob.area, track.blob.area) / max(blob.area, track.blob.area)
    if common := common_area(expected, blob.box):
        if blob.area < track.blob.area / 12 and track.blob.contact:
            return 0  # it has gone out of view, and this is a trace
        if blob.area > 6 * track.blob.area and not track.blob.contact and not track.rest:
            return 0  # something else has covered it
        union = expected.width * expected.height + blob.box.width * blob.box.height - common
        standing = 0.2 if track.travel.is_erratic else 1 if track.looks >= _ESTABLISHED else 0.5
        # What moves in front of a resting object keeps the blob that they make together.
        return 1 + common / union * standing * (0.05 if track.rest else 1)
    if track.rest or sizes < (0.15 if track.blob.contact else 0.4):
        return 0
    elapsed = now - track.seen
    speed = _FASTEST if track.looks == 1 else 0.7 * abs(track.travel.velocity)
    reach = min(speed * elapsed, SIDE / 4, 4 * blob.size) + blob.size / 2
    distance = abs(blob.centre - track.blob.centre - track.travel.velocity * elapsed)
    return sizes * (1 - distance / reach)


def _is_piece(blob: Blob, main: Blob, expected: Box | None) -> bool:
    """An object falls into pieces where a band of it has the colour of the background."""
    distance = gap(blob.box, main.box)
    if expected and _share_inside(blob.box, expected) > 0.7:
        return distance <= 2 + 0.3 * max(main.size, blob.size)
    return are_close(blob, main) and 3 * blob.area < main.area


def are_close(a: Blob, b: Blob) -> bool:
    return gap(a.box, b.box) <= 1 + 0.15 * max(a.size, b.size)


def _share_inside(box: Box, other: Box) -> float:
    return common_area(box, other) / (box.width * box.height)
