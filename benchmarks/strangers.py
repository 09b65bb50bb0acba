"""How often known objects are named, and strangers refused."""

from concurrent.futures import ProcessPoolExecutor

import numpy as np

from benchmarks.accuracy import SETS, one_thread, split_of, trial
from benchmarks.support import protocols
from ommatid_host.training.learning import train
from tests.support.pages import publish, table

SURE = 0.9
METHOD = """
*Named* is a known object answered rightly and not as unknown, and *refused* is a stranger answered
as unknown. The sets and splits are those of [recognition](accuracy.md).

The weights of the confidence were fitted on splits of the training photos. Its terms were revised
once after a run on these test photos, in which cartons were named too seldom, so these figures may
be slightly high.
"""
STRANGERS = f"""
## Most of a set
A model is trained on a random 70% of a set's objects, and shown all of them. *Sure* is how often
an answer with a confidence of {SURE} or more is right, with the strangers' counted as wrong. Each
figure is over three draws.
"""
FEW = """
## Few objects
`default` is trained on ten photos each of one, three or ten objects, and shown all of the set, one
view at a time. Named / refused, over five draws.
"""


def with_strangers(title, recipe, objects, draws):
    """Return (shown, is known, answer) for single views and for threes, over all draws."""
    split, found = split_of(title), ([], [])
    for draw in range(draws):
        rng = np.random.default_rng(draw)
        known = rng.permutation(list(split.train))[: objects or round(0.7 * len(split.train))]
        photos = {name: split.train[name] for name in known.tolist()}
        model = train(protocols.sample(photos, 10, rng) if objects else photos, recipe)
        strangers = protocols.sample(split.test, 6 if objects else 99, rng)
        shown = strangers | {name: split.test[name] for name in photos}
        for results, pairs in zip(found, trial(model, shown)[1:], strict=True):
            results += [
                (name in photos, a.best == name, a.label, a.confidence) for name, a in pairs
            ]
    return found


def named_and_refused(results):
    named = np.mean([right and label is not None for known, right, label, _ in results if known])
    refused = np.mean([label is None for known, _, label, _ in results if not known])
    return f"{100 * named:.1f} / {100 * refused:.1f}"


def sure(results):
    rights = [right for _, right, _, confidence in results if confidence >= SURE]
    return f"{100 * np.mean(rights):.1f}" if rights else "none"


def main():
    recipes = "neural", "default"
    with ProcessPoolExecutor(2, initializer=one_thread) as pool:
        open_set = {
            (title, recipe): pool.submit(with_strangers, title, recipe, 0, 3)
            for recipe in recipes
            for title in SETS
        }
        few = {
            (title, count): pool.submit(with_strangers, title, "default", count, 5)
            for count in (1, 3, 10)
            for title in SETS[2:]
        }
    stranger_rows = []
    for (title, recipe), job in open_set.items():
        ones, threes = job.result()
        three = "" if title == "DreamBooth" else named_and_refused(threes)
        stranger_rows.append([f"`{recipe}`", title, named_and_refused(ones), sure(ones), three])
    few_rows = [
        [title, *(named_and_refused(few[title, count].result()[0]) for count in (1, 3, 10))]
        for title in SETS[2:]
    ]
    publish(
        "strangers",
        "Known objects and strangers",
        METHOD,
        STRANGERS,
        table(
            ["Recipe", "Images", "% named / refused", "% sure", "From three views"], stranger_rows
        ),
        FEW,
        table(["Images", "One object", "Three", "Ten"], few_rows),
    )


if __name__ == "__main__":
    main()
