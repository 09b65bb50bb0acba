"""Training a model from photos, and enrolling more into one."""

import zlib
from collections.abc import Iterator, Mapping, Sequence
from itertools import chain, islice
from pathlib import Path

import numpy as np
from threadpoolctl import threadpool_limits

from ommatid_host.model import Model, object_name
from ommatid_host.photos import load_image, small_jpeg
from ommatid_host.progress import each
from ommatid_host.recipes import RECIPES
from ommatid_host.training.collages import collage
from ommatid_host.training.copies import disturbed_copy, uncut
from ommatid_host.training.tree import grow_tree
from ommatid_host.training.weights import Votes, word_weights
from ommatid_native.tree import Tree
from ommatid_node.errors import OmmatidError
from ommatid_node.extractors import Patches, extractor_for
from ommatid_node.foreground import cut_out
from ommatid_node.profile import Profile
from ommatid_node.projection import MAX_BUDGET, MIN_BUDGET, words_within
from ommatid_node.silhouette import reduced
from ommatid_node.vocabulary import count_votes, rank_words

Photos = Mapping[str, Sequence[Path]]

TREE_PICTURES = 400  # at most; the other photos are read only once there is a tree
TREE_SAMPLES = 160_000
# Collages make up for few photos, and leave words for the objects that are enrolled later.
FEWEST_PICTURES, FEWEST_COLLAGES = 200, 40
GENERAL_COLLAGES = 600
PORTRAIT_SIDE = 160


def train(photos: Photos, recipe: str = "default", budget: int | None = None) -> Model:
    """Learn a profile and its objects. `budget` is in bytes; None takes the recipe's."""
    collage_count = max(FEWEST_PICTURES - sum(map(len, photos.values())), FEWEST_COLLAGES)
    return _train(photos, collage_count if RECIPES[recipe].selects_words else 0, recipe, budget)


def general_model(budget: int | None = None) -> Model:
    """Return a model with no objects, whose profile suits any."""
    return _train({}, GENERAL_COLLAGES, "default", budget)


def enroll(model: Model, photos: Photos) -> Model:
    """Add objects or views, leaving the profile as it is."""
    profile = model.profile
    return _with_votes(model, photos, _find_words(photos, profile.recipe, profile.tree, {}))


def _train(photos: Photos, collage_count: int, recipe: str, budget: int | None) -> Model:
    settings = RECIPES[recipe]
    budget = settings.budget if budget is None else budget
    if not MIN_BUDGET <= budget <= MAX_BUDGET:
        raise OmmatidError(f"a budget is {MIN_BUDGET} to {MAX_BUDGET} bytes, not {budget}")
    for name in photos:
        object_name(name)
    rng = np.random.default_rng(0)
    paths = list(chain(*photos.values()))
    paths = [paths[index] for index in rng.permutation(len(paths))[:TREE_PICTURES]]
    cutouts = dict(zip(paths, each(_read, paths, "Reading photos"), strict=True))
    collages = [collage(rng) for _ in range(collage_count)]
    tree = _learn_tree([*cutouts.values(), *collages], recipe)
    votes = _find_words(photos, recipe, tree, cutouts)
    weights = None
    if settings.selects_words:
        made_up = [_count(picture, recipe, tree, views=3) for picture in collages]
        weights = word_weights([*votes.values(), *made_up], tree.leaf_count)
    profile = Profile(recipe, budget, int(rng.integers(1 << 31)), tree, weights)
    return _with_votes(Model.empty(profile), photos, votes)


def _read(path: Path) -> np.ndarray:
    return cut_out(load_image(path))


def _views_of(cutout: np.ndarray, recipe: str) -> Iterator[Patches]:
    """Describe a photo, and then its copies. The same photo always gives the same ones."""
    extractor, settings = extractor_for(recipe), RECIPES[recipe]
    image = extractor.working_image(cutout)
    yield extractor.describe(image)
    rng = np.random.default_rng(zlib.crc32(image.tobytes()))
    cutout = reduced(cutout, 2 * len(image))
    for number in range(settings.copies):
        copy = disturbed_copy(cutout, settings.turn, mirror=number % 2 == 1, rng=rng)
        if number == settings.copies - 1 and copy.shape[2] == 4:
            copy = uncut(copy, rng)
        yield extractor.describe(extractor.working_image(copy))


def _learn_tree(cutouts: Sequence[np.ndarray], recipe: str) -> Tree:
    share = TREE_SAMPLES // (2 * len(cutouts)) + 1

    def sample(cutout: np.ndarray) -> list[np.ndarray]:
        samples = []
        for descriptors, votes in islice(_views_of(cutout, recipe), 2):
            if votes.any():  # Each patch is as likely to be drawn as its vote is high.
                ends = np.cumsum(votes)
                draws = np.random.default_rng(ends[-1]).integers(ends[-1], size=share)
                samples.append(descriptors[np.searchsorted(ends, draws, "right")])
        return samples

    samples = list(chain(*each(sample, cutouts, "Sampling patches")))
    if not samples:
        raise OmmatidError("every photo is featureless")
    settings = RECIPES[recipe]
    with threadpool_limits(1):  # Threads only slow down hundreds of small problems.
        return grow_tree(np.concatenate(samples), settings.branches, settings.depth)


def _count(cutout: np.ndarray, recipe: str, tree: Tree, views: int | None = None) -> list[Votes]:
    return [count_votes(tree, patches) for patches in islice(_views_of(cutout, recipe), views)]


def _find_words(
    photos: Photos, recipe: str, tree: Tree, already_read: dict[Path, np.ndarray]
) -> dict[str, list[Votes]]:
    """Return the votes of each object's photos, each photo followed by its copies."""

    def count(path: Path) -> list[Votes]:
        cutout = already_read.pop(path, None)
        return _count(_read(path) if cutout is None else cutout, recipe, tree)

    votes = iter(each(count, list(chain(*photos.values())), "Finding words"))
    return {name: list(chain(*islice(votes, len(paths)))) for name, paths in photos.items()}


def _with_votes(model: Model, photos: Photos, votes: Mapping[str, Sequence[Votes]]) -> Model:
    profile = model.profile
    sent = None if profile.weights is None else words_within(profile.word_count, profile.budget)
    views = {
        name: [rank_words(*view, profile.weights)[:sent].copy() for view in votes[name]]
        for name in photos
    }
    firsts = [paths[0] for paths in photos.values()]
    jpegs = each(lambda path: small_jpeg(load_image(path), PORTRAIT_SIDE), firsts, "Portraits")
    portraits = dict(zip(photos, jpegs, strict=True))
    return model.with_views(views, portraits, RECIPES[profile.recipe].copies)
