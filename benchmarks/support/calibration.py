"""Fits `confidence.WEIGHTS`, on models made from splits of the four sets' training photos.

    python -m benchmarks.support.calibration CACHE_FOLDER

The models have 1, 3, 10 or 70% of a set's objects, with few photos or many, trained or enrolled.
Strangers weigh as much as known objects. The loss is the log loss, plus a penalty on any kind of
model that refuses too few strangers, and a smaller one on right answers that go unnamed.
"""

import json
import sys
from collections import defaultdict
from functools import cache
from itertools import product
from pathlib import Path

import cv2
import numpy as np
from scipy.optimize import minimize
from scipy.special import expit
from sklearn.cluster import KMeans

from benchmarks.support import protocols
from ommatid_host.recognition import confidence
from ommatid_host.recognition.examples import pack_views
from ommatid_host.recognition.model import Model
from ommatid_host.recognition.recognizer import Recognizer
from ommatid_host.training.copies import in_grey
from ommatid_host.training.learning import enroll, train
from ommatid_node.encoder import Encoder
from ommatid_node.sources.images import load_image
from ommatid_node.watching.foreground import cut_out
from ommatid_node.words.atoms import to_int16

REFUSED, PENALTY, MISS = 0.85, 20, 0.7
FULL = 57  # words in 64 B
FEWER_WORDS = (FULL, 20), (22, 22), (8, 8)  # in a model's views, and in a sighting's
SETS = {
    "cartons": protocols.cartons,
    "vegetables": protocols.vegetables,
    "dreambooth": protocols.dreambooth,
    "coil": lambda: protocols.coil(0),
}
training_photos = cache(lambda name: SETS[name]().train)
cutout = cache(lambda path: cut_out(load_image(path)))
general = cache(lambda recipe: train({}, recipe))


def halves(name, paths, apart, rng):
    """Shop photos come in bursts. With `apart`, each burst tends to stay in one half."""
    paths = list(rng.permutation(paths))
    if apart:
        small = [
            cv2.resize(cutout(p)[..., :3], (6, 6), interpolation=cv2.INTER_AREA) for p in paths
        ]
        sides = KMeans(2, random_state=0).fit_predict(np.reshape(small, (len(paths), -1)))
        order = np.argsort(sides ^ rng.integers(2), kind="stable")
        paths = [paths[place] for place in order]
    count = {"coil": 7, "dreambooth": 2}.get(name, len(paths) // 2)
    return paths[:count], paths[count:]


def trial(folder, recipe, name, objects, photos, enrolled, seed):
    """Return a model, and the names and words of views that it has not seen, also in grey."""
    folder /= f"{recipe} {name} {objects} {photos} {enrolled} {seed}"
    if not (folder / "views.json").exists():
        rng, everything = np.random.default_rng([seed, objects, photos]), training_photos(name)
        apart = name in ("cartons", "vegetables") and seed % 2 == 0
        split = {each: halves(name, paths, apart, rng) for each, paths in everything.items()}
        count = objects or round(0.7 * len(split))
        known = {each: split[each][0][:photos] for each in rng.permutation(list(split))[:count]}
        model = enroll(general(recipe), known) if enrolled else train(known, recipe)
        share = max(3, min(12, 150 // (len(split) - count)))
        shown = [
            (each, path)
            for each, (seen, held) in split.items()
            for path in (held[:12] if each in known else (held + seen)[:share])
        ]
        encode = Encoder(model.profile, 1).encode
        lights = [lambda picture: picture] + [in_grey] * (not objects and photos > 3)
        views = [[(n, encode(f(cutout(p))).words.tolist()) for n, p in shown] for f in lights]
        model.save(folder)
        (folder / "views.json").write_text(json.dumps(views))
    return Model.load(folder), json.loads((folder / "views.json").read_text())


def plan():
    """Yield the arguments of each trial. 0 objects stands for 70% of them."""
    for name, seed in product(SETS, range(2)):
        yield "default", name, 0, 99, False, seed
        yield "default", name, 0, 99, True, seed
        yield "default", name, 0, 3 if name == "cartons" else 2, False, seed + 2
        yield "default", name, 10, 10, bool(seed), seed
        yield "neural", name, (0, 3)[seed], 10, False, 0
    for name, objects, seed in product(SETS, (1, 3), range(5)):
        yield "default", name, objects, 10, seed > 2, seed


def respelt(model, words, count):
    """Return about the `count` words that a smaller budget would give, from a view's words."""
    vocabulary, words = model.profile.vocabulary, np.array(words, np.int32)
    if count == FULL or not len(words):
        return words
    description = to_int16(vocabulary.vectors([words])[0], vocabulary.are_grey([words])[0])
    return vocabulary.words(description, count)


def outcomes(model, views, counts):
    """Yield a sighting's size, the terms, whether each answer is right, and whether it could be."""
    examples = [
        each._replace(words=pack_views([respelt(model, view, counts[0]) for view in each.views]))
        for each in model.examples()
    ]
    classifier = Recognizer(Model.of(model.profile, examples)).classifier
    names = np.array([name for name, _ in views])
    words = [respelt(model, view, counts[1]) for _, view in views]
    triples = protocols.triples(names, np.random.default_rng(0))
    for rows in filter(len, (np.arange(len(names))[:, None], triples)):
        numbers, scores, evidence = classifier.weigh([[words[n] for n in row] for row in rows])
        best, shown = np.array(model.objects)[numbers[scores.argmax(1)]], names[rows[:, 0]]
        known = np.isin(shown, model.objects)
        yield rows.shape[1], (confidence.terms(scores, evidence), best == shown, known)


def gather(folder):
    """Return the outcomes of each kind of model and sighting."""
    kinds = defaultdict(list)
    for *kind, seed in plan():
        model, lights = trial(folder, *kind, seed)
        variants = [(light, (FULL, FULL)) for light in range(len(lights))]
        variants += [(0, counts) for counts in FEWER_WORDS if seed == 1 and not kind[-1]]
        for light, counts in variants:
            for size, found in outcomes(model, lights[light], counts):
                kinds[*kind, light, counts, size].append(found)
    joined = {kind: [*map(np.concatenate, zip(*all, strict=True))] for kind, all in kinds.items()}
    return {kind: found for kind, found in joined.items() if found[2].any()}


def loss(weights, kinds):
    total = 0.0
    for (*_, enrolled, grey, counts, views), (terms, right, known) in kinds.items():
        odds = terms @ weights
        surprise = np.logaddexp(0, np.where(right, -odds, odds))
        refused = expit(-4 * odds[~known]).mean()
        cost = (surprise[known].mean() + surprise[~known].mean()) / 2
        cost += PENALTY * max(0, REFUSED - refused) ** 2
        cost += MISS * (expit(-4 * odds) * right)[known].mean()
        total += cost / (
            1 + enrolled + grey + (views > 1) + 2 * (counts[1] < FULL)
        )  # the usual use counts most
    return total / len(kinds) + 2e-5 * weights @ weights


if __name__ == "__main__":
    kinds = gather(Path(sys.argv[1]))
    weights = minimize(loss, np.zeros(len(confidence.WEIGHTS)), (kinds,)).x.round(2)
    print("recipe, set, objects, photos, enrolled, grey, words, views: % named / refused")
    for kind, (terms, right, known) in sorted(kinds.items()):
        named = terms @ weights > 0
        print(*kind, f"{np.mean((named & right)[known]):.0%} / {np.mean(~named[~known]):.0%}")
    print(dict(zip(confidence.WEIGHTS, weights.tolist(), strict=True)))
