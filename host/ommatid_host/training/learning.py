"""Training a model from photos, and enrolling more into one."""

from itertools import chain

import numpy as np
from threadpoolctl import threadpool_limits

from ommatid_host.progress import each
from ommatid_host.recognition.model import Model, object_name
from ommatid_host.training.photos import small_jpeg
from ommatid_host.training.pictures import Photos, Pictures
from ommatid_node.profile import Profile
from ommatid_node.projection.payload import check_budget
from ommatid_node.sources.images import load_image
from ommatid_node.words import recipe_named

SAMPLED_PHOTOS = 400
# Collages make up for few photos, and leave words for the objects that are enrolled later.
FEWEST_PICTURES, FEWEST_COLLAGES = 200, 40
GENERAL_COLLAGES = 600
PORTRAIT_SIDE = 160


def train(photos: Photos, recipe: str = "default", budget: int | None = None) -> Model:
    """Learn a profile and its objects; with no photos, a profile that suits any objects."""
    kind = recipe_named(recipe)
    budget = check_budget(kind.budget if budget is None else budget)
    for name in photos:
        object_name(name)
    collages = max(FEWEST_PICTURES - sum(map(len, photos.values())), FEWEST_COLLAGES)
    rng, pictures = np.random.default_rng(0), Pictures(photos, kind)
    pictures.draw(
        SAMPLED_PHOTOS, collages * kind.wants_collages if photos else GENERAL_COLLAGES, rng
    )
    with threadpool_limits(1):  # Threads only slow down hundreds of small problems.
        vocabulary, words = kind.learn(pictures)
    profile = Profile(recipe, budget, int(rng.integers(1 << 31)), vocabulary)
    return _with_words(Model.empty(profile), photos, words)


def enroll(model: Model, photos: Photos) -> Model:
    """Add objects or views, leaving the profile as it is."""
    vocabulary = model.profile.vocabulary
    pictures = Pictures(photos, type(vocabulary))
    return _with_words(
        model, photos, pictures.photos(lambda views: [*map(vocabulary.describe, views)])
    )


def _with_words(model: Model, photos: Photos, words: list[list[list[np.ndarray]]]) -> Model:
    profile = model.profile
    sent = profile.projection(1).capacity(profile.budget)
    views = {
        name: [profile.vocabulary.words(each, sent) for each in chain(*found)]
        for name, found in zip(photos, words, strict=True)
    }
    firsts = [images[0] for images in photos.values()]
    jpegs = each(lambda image: small_jpeg(load_image(image), PORTRAIT_SIDE), firsts, "Portraits")
    return model.with_views(views, dict(zip(photos, jpegs, strict=True)), profile.vocabulary.copies)
