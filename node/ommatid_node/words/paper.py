"""The paper's recipe: OpenCV's SIFT in grey, upright, on a grid of overlapping patches."""

import cv2
import numpy as np

from ommatid_node.projection.gaussian import GaussianProjection
from ommatid_node.words.patches import Patches
from ommatid_node.words.tree import TreeVocabulary

SIDE = 128
STEP = 8
# OpenCV's descriptor spans six times a keypoint's size.
_GRID = [
    cv2.KeyPoint(x, y, 2 * STEP / 6, 0)
    for y in range(STEP, SIDE, STEP)
    for x in range(STEP, SIDE, STEP)
]


def working_image(cutout: np.ndarray) -> np.ndarray:
    """Centre the cutout on a black square. It stays BGR, as training's copies expect."""
    height, width = cutout.shape[:2]
    side = max(height, width)
    square = np.zeros((side, side, 3), np.uint8)
    top, left = (side - height) // 2, (side - width) // 2
    mask = cutout[..., 3:] > 127 if cutout.shape[2] == 4 else True
    square[top : top + height, left : left + width] = cutout[..., :3] * mask
    return cv2.resize(square, (SIDE, SIDE), interpolation=cv2.INTER_AREA)


def patches(image: np.ndarray) -> Patches:
    grey = cv2.cvtColor(image, cv2.COLOR_BGR2GRAY)
    descriptors = cv2.SIFT.create().compute(grey, _GRID)[1].astype(np.uint8)
    # A quarter of SIFT's scale keeps the tree's 16-bit sums in range. A blank patch has no word.
    return Patches(descriptors >> 2, np.sign(descriptors.max(axis=1)))


class PaperTree(TreeVocabulary):
    budget, projection, branches = 512, GaussianProjection, 10
    descriptor_size = 128
    copies, wants_collages = 0, False
    working_image = staticmethod(working_image)
    patches = staticmethod(patches)

    def features(self, words: np.ndarray) -> np.ndarray:
        """Shared features are the intersection kernel: Σ min(a, b) over all nodes below the root.

        Only leaves are sent, so the upper levels are rebuilt as their sums. A count of n becomes
        the features 0 to n − 1 of its node, of which two counts share the smaller.
        """
        levels = [n * self.word_count + words // self.branches**n for n in range(self.depth)]
        nodes = np.sort(np.concatenate(levels))
        places = np.arange(len(nodes)) - np.searchsorted(nodes, nodes)
        return (nodes * len(_GRID) + places)[places < len(_GRID)]

    @property
    def feature_count(self) -> int:
        return self.depth * self.word_count * len(_GRID)
