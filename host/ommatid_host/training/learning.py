"""Training a model from photos and from its own examples, and enrolling more into one."""

import logging
from collections.abc import Mapping, Sequence
from itertools import chain

import numpy as np
from threadpoolctl import threadpool_limits

from ommatid_host.names import name_key
from ommatid_host.progress import each
from ommatid_host.recognition.cutouts import unpack_cutout
from ommatid_host.recognition.examples import Example, pack_views
from ommatid_host.recognition.model import Model, check_size
from ommatid_host.training import intake
from ommatid_host.training.copies import working_images
from ommatid_host.training.intake import Folders, Photos
from ommatid_host.training.pictures import Pictures
from ommatid_node.errors import OmmatidError
from ommatid_node.profile import Profile
from ommatid_node.projection.payload import check_budget
from ommatid_node.words import recipe_named

log = logging.getLogger(__name__)

Cutouts = Mapping[str, tuple[bytes, ...]]  # by example
Descriptions = dict[bytes, list[np.ndarray]]  # of a cutout and its copies


def train(
    photos: Photos | None,
    recipe: str | None = None,
    budget: int | None = None,
    model: Model | None = None,
    replace: bool = False,
) -> Model:
    """Learn a profile and its objects; with no photos, a profile that suits any objects.

    Over a `model`, its examples are learnt too, and its recipe and budget are the defaults. Those
    that have no picture tie it to its vocabulary, unless `replace` lets them be dropped.
    """
    recipe, budget = _settings(recipe, budget, model)
    kind = recipe_named(recipe)
    _check_size(photos or {}, kind.copies, None)
    folders = intake.read_photos(photos or {}, model)
    if model and photos is None:
        examples = list(model.contents.examples.values())
    else:
        examples = intake.trained(model, folders)
    cutouts = _cutouts(examples, folders, model)
    views = sum(1 + kind.copies if each.is_photo else each.view_count for each in examples)
    check_size(len({each.name for each in examples if not each.removed}), views)

    descriptions: Descriptions = {}
    if model and _keeps_vocabulary(model, examples, recipe, replace):
        vocabulary = model.profile.vocabulary
    else:
        objects = _by_object(examples, cutouts)
        with threadpool_limits(1):  # Threads only slow down hundreds of small problems.
            vocabulary, described = kind.learn(Pictures(objects, kind))
        descriptions = dict(zip(chain(*objects), chain(*described), strict=True))
        if not (model and vocabulary.digest == model.profile.vocabulary.digest):
            if gone := sum(bool(each.removed) and not each.can_be_relearnt for each in examples):
                log.warning(
                    "%d removed examples had no picture, and can no longer be restored", gone
                )
            examples = [each for each in examples if each.can_be_relearnt]
    profile = Profile(recipe, budget, int.from_bytes(vocabulary.digest[:4]) >> 1, vocabulary)
    if model and (budget, vocabulary.digest) == (
        model.profile.budget,
        model.profile.vocabulary.digest,
    ):
        profile = model.profile  # so that no camera has to fetch it again
    examples = _with_words(examples, cutouts, profile, descriptions)
    return Model.of(profile, examples, cutouts, model.contents.edits if model else ())


def enroll(model: Model, photos: Photos) -> Model:
    """Add objects or views, leaving the profile as it is."""
    _check_size(photos, model.profile.vocabulary.copies, model)
    folders = intake.read_photos(photos, model)
    examples = intake.enrolled(model, folders)
    new = [each for each in examples if not each.words]
    cutouts = _cutouts(new, folders, None)
    restored = [each for each in examples if each.words]
    examples = [*restored, *_with_words(new, cutouts, model.profile, {}, model.objects)]
    title = (
        f"enroll {next(iter(folders))!r}" if len(folders) == 1 else f"enroll {len(folders)} objects"
    )
    return model.changed(title, examples, cutouts)


def under(profile: Profile, model: Model) -> Model:
    """Return as much of a model as can be had under another profile."""
    if profile.vocabulary.digest == model.profile.vocabulary.digest:
        return Model(profile, model.contents)
    examples = [each for each in model.examples() if each.can_be_relearnt]
    cutouts = _cutouts(examples, {}, model)
    return Model.of(profile, _with_words(examples, cutouts, profile, {}), cutouts)


def _settings(recipe: str | None, budget: int | None, model: Model | None) -> tuple[str, int]:
    if recipe is None:
        recipe = model.profile.recipe if model else "default"
    if budget is None:
        budget = recipe_named(recipe).budget
        if model and model.profile.budget != model.profile.vocabulary.budget:  # someone chose it
            budget = model.profile.budget
    return recipe, check_budget(budget)


def _check_size(photos: Photos, copies: int, model: Model | None) -> None:
    names = set(map(name_key, chain(photos, model.objects if model else ())))
    views = sum(map(len, photos.values())) * (1 + copies)
    check_size(len(names), views + (model.view_count if model else 0))


def _keeps_vocabulary(
    model: Model, examples: Sequence[Example], recipe: str, replace: bool
) -> bool:
    bound = [each for each in examples if not each.removed and not each.can_be_relearnt]
    if not bound:
        return False
    names = list(dict.fromkeys(each.name for each in bound))
    listed = ", ".join(map(repr, names[:10])) + (f" and {len(names) - 10} more" * (len(names) > 10))
    subject = f"{len(bound)} of the model's examples, of {listed}, are words with no picture"
    if replace:
        log.warning("%s, and have been dropped", subject)
    elif recipe != model.profile.recipe:
        raise OmmatidError(
            f"{subject}, which another recipe cannot relearn; keep the recipe "
            f"{model.profile.recipe!r}, give another --out, or drop them with --replace"
        )
    else:
        log.info("%s, so the vocabulary stays as it is; --replace would drop them", subject)
    return not replace


def _cutouts(examples: Sequence[Example], folders: Folders, model: Model | None) -> Cutouts:
    read = {photo.id: (photo.cutout,) for photo in chain(*folders.values())}
    held = model.with_pictures() if model else None
    return {
        each.id: held.cutouts(each) if held and each.id in held.contents.examples else read[each.id]
        for each in examples
        if each.pictures
    }


def _by_object(examples: Sequence[Example], cutouts: Cutouts) -> list[list[bytes]]:
    objects: dict[str, list[bytes]] = {}
    for example in examples:
        if example.can_be_relearnt and not example.removed:
            objects.setdefault(example.name, []).extend(cutouts[example.id])
    return list(objects.values())


def _with_words(
    examples: Sequence[Example],
    cutouts: Cutouts,
    profile: Profile,
    descriptions: Descriptions,
    known_objects: Sequence[str] = (),
) -> list[Example]:
    """Find the words of those that have pictures, and leave out any that are featureless."""
    vocabulary, count = profile.vocabulary, profile.projection(1).capacity(profile.budget)

    def described(cutout: bytes) -> list[np.ndarray]:
        images = working_images(unpack_cutout(cutout), type(vocabulary))
        return descriptions.get(cutout) or list(map(vocabulary.describe, images))

    def with_words(example: Example) -> Example:
        if not example.can_be_relearnt:
            return example
        found = [described(cutout) for cutout in cutouts[example.id]]
        chosen = found[0] if example.is_photo else [views[0] for views in found]
        views = [vocabulary.words(description, count) for description in chosen]
        return example._replace(words=pack_views(views) if len(views[0]) else b"")

    done = each(with_words, examples, "Choosing words")
    blank = [example for example in done if not example.words]
    named = {*known_objects, *(example.name for example in done if example.words)}
    for example in blank:
        if example.name not in named and not example.removed:
            raise OmmatidError(f"every view of {example.name!r} is featureless")
        log.warning("left out %s of %r, as featureless", example.source or "a photo", example.name)
    return [example for example in done if example.words]
