"""The same jobs in OpenCV, VLFeat and scikit-learn. As a program: `describe` or `train` FILE..."""

import ctypes
import ctypes.util
import sys
from pathlib import Path

import cv2
import numpy as np


def opencv_dense_sift(step: int = 4):
    """Upright patches of 16 px on 128×128: 841 at a step of 4, and the paper's 225 at 8."""
    places = range(8, 121, step)
    grid = [cv2.KeyPoint(x, y, 16 / 6, 0) for y in places for x in places]  # 6 sizes to a patch
    sift = cv2.SIFT.create()
    return lambda grey: sift.compute(grey, grid)[1]


class _DsiftFilter(ctypes.Structure):
    # The start of VlDsiftFilter. VLFeat's setters are inline, so the library does not hold them.
    _fields_ = [
        ("sizes_and_steps", ctypes.c_int * 4),
        ("bounds", ctypes.c_int * 4),
        ("geometry", ctypes.c_int * 5),
        ("use_flat_window", ctypes.c_int),
        ("window_size", ctypes.c_double),
        ("patch_count", ctypes.c_int),
    ]


def vlfeat_fast_dense_sift():
    name = ctypes.util.find_library("vl") or sys.exit("install VLFeat: apt install libvlfeat1")
    vlfeat = ctypes.CDLL(name)
    vlfeat.vl_dsift_new_basic.restype = ctypes.POINTER(_DsiftFilter)
    dsift = vlfeat.vl_dsift_new_basic(128, 128, 4, 4)
    dsift.contents.use_flat_window = 1
    assert dsift.contents.patch_count == 841
    return lambda floats: vlfeat.vl_dsift_process(dsift, ctypes.c_void_p(floats.ctypes.data))


def read_grey(path):
    return cv2.resize(cv2.imread(str(path), cv2.IMREAD_GRAYSCALE), (128, 128))


def train_as_the_paper(paths):
    """Dense SIFT, a 10×10×10 tree by k-means, and a linear SVM on the leaves' histograms."""
    from sklearn.cluster import KMeans
    from sklearn.preprocessing import normalize
    from sklearn.svm import LinearSVC

    describe = opencv_dense_sift(step=8)
    descriptors = np.concatenate([describe(read_grey(path)) for path in paths])
    leaves = np.zeros(len(descriptors), int)
    for _ in range(3):
        parents, leaves = leaves, leaves * 10
        for parent in np.unique(parents):
            rows = np.flatnonzero(parents == parent)
            if len(rows) >= 10:
                leaves[rows] += KMeans(10, n_init=1, random_state=0).fit_predict(descriptors[rows])
    histograms = [np.bincount(row, minlength=1000) for row in leaves.reshape(len(paths), -1)]
    LinearSVC().fit(normalize(histograms), [Path(path).name.split("__")[0] for path in paths])


if __name__ == "__main__":
    if sys.argv[1] == "train":
        train_as_the_paper(sys.argv[2:])
    else:
        cv2.setNumThreads(1)
        describe = opencv_dense_sift()
        for path in sys.argv[2:]:
            describe(read_grey(path))
