"""SURF-lite's keypoint mode: its speed beside other detectors, and its accuracy on turned views."""

import cv2
import numpy as np
from mahotas.features import surf

from benchmarks.support import protocols
from benchmarks.support.report import race
from ommatid_host.training.learning import train
from ommatid_native.keypoints import describe_keypoints
from tests.support.pages import publish, table

POINTS, FRAMES, TEST_VIEWS = 500, 4, 12
SPEED = f"""
## Speed
Detection, direction and description of the {POINTS} strongest points in {FRAMES} photographs of
shelves at 640×480, on one thread. The peers get a grey image for free, while SURF-lite starts from
BGR and also describes colour. The peers run with their default settings.
"""
ACCURACY = f"""
## Turned views
`train --recipe keypoints` on ten upright views of a COIL-100 object, tested on {TEST_VIEWS} other
views each, in one split. Each is turned in its own plane by a random angle from 0° to 360°.
Answers come from the payloads alone.
"""


def speed() -> str:
    frames = protocols.backgrounds(FRAMES, np.random.default_rng(0))
    greys = [cv2.cvtColor(frame, cv2.COLOR_BGR2GRAY) for frame in frames]
    orb, sift = cv2.ORB.create(POINTS), cv2.SIFT.create(POINTS)
    runners = {
        "SURF-lite": lambda: [describe_keypoints(frame, POINTS)[1] for frame in frames],
        "OpenCV ORB": lambda: [orb.detectAndCompute(grey, None)[1] for grey in greys],
        "OpenCV SIFT": lambda: [sift.detectAndCompute(grey, None)[1] for grey in greys],
        "mahotas SURF": lambda: [surf.surf(grey, max_points=POINTS) for grey in greys],
    }
    seconds = race(runners, 3)
    rows = [
        [
            name,
            f"{np.mean([len(found) for found in run()]):.0f}",
            f"{seconds[name] / FRAMES * 1e3:.2f}",
            f"{seconds[name] / seconds['SURF-lite']:.1f}×",
        ]
        for name, run in runners.items()
    ]
    return table(["Detector", "Points", "ms a frame", "Time against SURF-lite"], rows)


def accuracy() -> str:
    rng, split = np.random.default_rng(0), protocols.coil(0)
    model = train(split.train, "keypoints")
    upright = protocols.sample(split.test, TEST_VIEWS, rng)
    rows = []
    for title, change in {"Upright": lambda view, _: view, "Turned": protocols.turned}.items():
        score = protocols.score(model, upright, lambda view, change=change: change(view, rng))
        shares = (f"{share:.1%}" for share in (score.one_view, score.three_views, score.exact))
        rows.append([title, *shares, f"{score.mean_bytes:.1f}"])
    return table(["Test views", "One view", "Three views", "Exact", "Mean bytes"], rows)


if __name__ == "__main__":
    cv2.setNumThreads(1)
    publish("keypoints", "Keypoint mode", SPEED, speed(), ACCURACY, accuracy())
