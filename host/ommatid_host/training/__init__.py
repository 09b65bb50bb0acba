"""Training a model from photos, and enrolling more into one."""

import sys
import zlib
from collections.abc import Callable, Iterator, Mapping, Sequence
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from typing import TypeVar

import cv2
import numpy as np
from rich.console import Console
from rich.progress import track
from scipy.sparse import csr_array

from ommatid_host.model import Model
from ommatid_host.recipes import RECIPES
from ommatid_host.training.collages import collage
from ommatid_host.training.copies import disturbed_copy
from ommatid_host.training.tree import grow_tree
from ommatid_host.training.weights import word_weights
from ommatid_native.tree import Tree
from ommatid_node.extractors import Patches, extractor_for
from ommatid_node.foreground import cut_out
from ommatid_node.images import load_image
from ommatid_node.profile import Profile
from ommatid_node.projection import words_within
from ommatid_node.vocabulary import count_votes, rank_words

Photos = Mapping[str, Sequence[Path]]
Votes = tuple[np.ndarray, np.ndarray]
In = TypeVar("In")
Out = TypeVar("Out")

TREE_SAMPLES = 200_000
COLLAGES = 600


def train(photos: Photos, recipe: str = "default", budget: int | None = None) -> Model:
    """Learn a profile and its objects. `budget` is in bytes; None takes the recipe's."""
    labels = np.repeat(np.arange(len(photos)), [len(paths) for paths in photos.values()])
    profile, votes = _learn_profile(_working_images(photos, recipe), labels, recipe, budget)
    return _with_votes(Model.empty(profile), photos, votes)


def general_model(budget: int | None = None) -> Model:
    """Return a model with no objects, whose profile suits any."""
    rng = np.random.default_rng(0)
    images = [extractor_for("default").working_image(collage(rng)) for _ in range(COLLAGES)]
    return Model.empty(_learn_profile(images, np.arange(COLLAGES), "default", budget)[0])


def _learn_profile(
    images: Sequence[np.ndarray], labels: np.ndarray, recipe: str, budget: int | None
) -> tuple[Profile, list[Votes]]:
    settings = RECIPES[recipe]
    rng = np.random.default_rng(0)
    share = TREE_SAMPLES // len(images) // 2 + 1
    samples = []
    for image in images:
        for patches, _ in zip(_patches(image, recipe), range(2), strict=False):
            if patches.votes.any():
                chances = patches.votes / patches.votes.sum()
                samples.append(patches.descriptors[rng.choice(len(chances), share, p=chances)])
    tree = grow_tree(np.concatenate(samples), settings.branches, settings.depth, rng)
    votes = _count_votes(images, recipe, tree)
    weights = None
    if settings.selects_words:
        words, counts = zip(*votes, strict=True)
        matrix = csr_array(
            (np.concatenate(counts), np.concatenate(words), np.cumsum([0, *map(len, words)])),
            (len(votes), tree.leaf_count),
        )
        weights = word_weights(matrix, np.repeat(labels, 1 + settings.copies))
    return Profile(recipe, budget or settings.budget, 1, tree, weights), votes


def enroll(model: Model, photos: Photos) -> Model:
    """Add objects or views, leaving the profile as it is."""
    recipe = model.profile.recipe
    votes = _count_votes(_working_images(photos, recipe), recipe, model.profile.tree)
    return _with_votes(model, photos, votes)


def _each(work: Callable[[In], Out], items: Sequence[In], description: str) -> list[Out]:
    with ThreadPoolExecutor(2) as pool:
        results = pool.map(work, items)
        hidden = not sys.stderr.isatty()
        return list(
            track(results, description, len(items), console=Console(stderr=True), disable=hidden)
        )


def _working_images(photos: Photos, recipe: str) -> list[np.ndarray]:
    working_image = extractor_for(recipe).working_image
    paths = [path for paths in photos.values() for path in paths]
    return _each(lambda path: working_image(cut_out(load_image(path))), paths, "Reading photos")


def _patches(image: np.ndarray, recipe: str) -> Iterator[Patches]:
    extractor, settings = extractor_for(recipe), RECIPES[recipe]
    yield extractor.describe(image)
    rng = np.random.default_rng(zlib.crc32(image.tobytes()))
    for _ in range(settings.copies):
        yield extractor.describe(disturbed_copy(image, settings.turn, rng))


def _count_votes(images: Sequence[np.ndarray], recipe: str, tree: Tree) -> list[Votes]:
    def count(image: np.ndarray) -> list[Votes]:
        return [count_votes(tree, patches) for patches in _patches(image, recipe)]

    return [votes for copies in _each(count, images, "Finding words") for votes in copies]


def _with_votes(model: Model, photos: Photos, votes: Sequence[Votes]) -> Model:
    profile = model.profile
    copies = RECIPES[profile.recipe].copies
    sent = None if profile.weights is None else words_within(profile.word_count, profile.budget)
    words = (rank_words(*view, profile.weights)[:sent] for view in votes)
    views = {
        name: [next(words) for _ in range(len(paths) * (1 + copies))]
        for name, paths in photos.items()
    }
    portraits = {name: _portrait(paths[0]) for name, paths in photos.items()}
    return model.with_views(views, portraits, copies)


def _portrait(path: Path) -> bytes:
    picture = load_image(path)
    if picture.shape[2] == 4:
        picture = picture[..., :3] * (picture[..., 3:] > 127)
    scale = min(1, 160 / max(picture.shape))
    size = [max(1, round(side * scale)) for side in picture.shape[1::-1]]
    small = cv2.resize(picture, size, interpolation=cv2.INTER_AREA)
    return cv2.imencode(".jpg", small, [cv2.IMWRITE_JPEG_QUALITY, 85])[1].tobytes()
