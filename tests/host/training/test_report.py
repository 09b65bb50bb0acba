import numpy as np

from ommatid_host.training.learning import train
from ommatid_host.training.report import training_report
from tests.support import synthetic


def test_it_names_twins_and_counts_photos_that_were_not_cut_out():
    def photos(index, first):
        return [synthetic.photo(index, angle)[..., ::-1] for angle in range(first, 360, 30)]

    rng = np.random.default_rng(0)
    heaps = [
        rng.integers(0, 256, (12, 12, 3), np.uint8).repeat(9, 0).repeat(9, 1) for _ in range(2)
    ]
    folder = {"can": photos(0, 0), "twin": photos(0, 15), "other": photos(7, 0), "heap": heaps}
    report = training_report(train(folder))
    assert report.look_alikes[0] == ("can", "twin")
    assert [shown for shown, _ in report.trials].count("other") == 3
    assert all(answer.best == shown for shown, answer in report.trials if shown == "other")
    for line in ("of 10 held-out photos", "Not cut out: 2 of 38", "would help 'heap'."):
        assert line in str(report)
