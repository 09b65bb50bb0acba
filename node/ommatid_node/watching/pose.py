"""Measures how a camera has swayed or been nudged, by following corners of its background."""

import cv2
import numpy as np

_MOST_CORNERS, _FEWEST_CORNERS = 32, 6
_AGREEMENT = 0.7  # pixels by which a corner may miss the common motion
_PROBES = np.array([[0, 100, 0, 100], [0, 0, 100, 100], [1, 1, 1, 1]])
_STOP = cv2.TERM_CRITERIA_COUNT | cv2.TERM_CRITERIA_EPS, 8, 0.05


class Landmarks:
    def __init__(self, background: np.ndarray) -> None:
        self._grey = cv2.extractChannel(background, 1)
        spacing = max(self._grey.shape) // 12
        found = cv2.goodFeaturesToTrack(self._grey, _MOST_CORNERS, 0.02, spacing)
        self._corners = np.zeros((0, 2), np.float32) if found is None else found[:, 0]
        columns, rows = self._corners.astype(int).T
        self._places = rows, columns

    def share_marked(self, mask: np.ndarray) -> float:
        if len(self._corners) < _FEWEST_CORNERS:
            return 0.0
        return np.count_nonzero(mask[self._places]) / len(self._corners)

    def pose_of(self, frame: np.ndarray, guess: np.ndarray | None) -> np.ndarray | None:
        """Return the 2×3 map from background to frame, if most corners agree on one."""
        corners = self._corners[:, None]
        start = corners.copy() if guess is None else cv2.transform(corners, guess)
        moved, found, _ = cv2.calcOpticalFlowPyrLK(
            self._grey,
            cv2.extractChannel(frame, 1),
            corners,
            start,
            winSize=(9, 9),
            maxLevel=2,
            criteria=_STOP,
            flags=cv2.OPTFLOW_USE_INITIAL_FLOW,
        )
        followed = found.ravel() > 0
        if np.count_nonzero(followed) < _FEWEST_CORNERS:
            return None
        pose, agree = cv2.estimateAffinePartial2D(
            corners[followed], moved[followed], ransacReprojThreshold=_AGREEMENT, maxIters=30
        )
        if pose is None or np.count_nonzero(agree) < 0.45 * len(corners):
            return None
        # Corners that agree in one part of the frame may belong to one thing that moves.
        extent = np.ptp(corners[followed][agree.ravel() > 0, 0], axis=0)
        return pose if (extent >= 0.5 * np.ptp(self._corners, axis=0)).all() else None


def steadied(frame: np.ndarray, pose: np.ndarray | None, background: np.ndarray) -> np.ndarray:
    """Move a frame onto its background, which fills in what has slid out of view."""
    if pose is None:
        return frame
    flags = cv2.INTER_LINEAR | cv2.WARP_INVERSE_MAP
    size = frame.shape[1::-1]
    return cv2.warpAffine(frame, pose, size, background.copy(), flags, cv2.BORDER_TRANSPARENT)


def distance(pose: np.ndarray | None, other: np.ndarray | None) -> float:
    """The most pixels by which two poses disagree, over a square of 100."""
    first, second = (np.eye(2, 3) if each is None else each for each in (pose, other))
    return float(np.abs((first - second) @ _PROBES).max())


def doubled(pose: np.ndarray | None) -> np.ndarray | None:
    """The same map, for images of twice the size."""
    return None if pose is None else pose * (1, 1, 2)
