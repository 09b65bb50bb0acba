"""What training tells its user at the end."""

from collections import Counter
from collections.abc import Iterator
from typing import NamedTuple

import numpy as np

from ommatid_host.recognition.cutouts import is_cut_out, unpack_cutout
from ommatid_host.recognition.examples import Example
from ommatid_host.recognition.model import Model
from ommatid_host.recognition.recognizer import Answer, Recognizer
from ommatid_host.recognition.store import Contents
from ommatid_host.recovery import View
from ommatid_host.training.learning import train
from ommatid_node.encoder import Encoder

HELD_OUT_EVERY = 4  # photos of an object
MOST_CHECKED_PHOTOS = 400  # shared among the objects, so that the check takes a few seconds
ENOUGH_PHOTOS = 8  # of an object, past which more add little
GOOD_ACCURACY = 0.9
LOOK_ALIKE = 0.25  # a rival with this share of the right answer's probability came close
_LISTED = 5

Trial = tuple[str, Answer]  # the object that was shown, and the answer


class Report(NamedTuple):
    model: Model
    trials: list[Trial]

    def __str__(self) -> str:
        return "\n".join([*self._accuracy(), *self._cutouts(), *self._advice()])

    @property
    def look_alikes(self) -> list[tuple[str, ...]]:
        """Pairs that were taken for each other, or nearly, the worst first."""
        closeness: Counter[tuple[str, ...]] = Counter()
        for shown, answer in self.trials:
            right = dict(answer.ranking).get(shown, 0.0)
            for name, chance in answer.ranking[:2]:
                if name != shown and chance > LOOK_ALIKE * right:
                    closeness[tuple(sorted([shown, name]))] += 2 if answer.best == name else 1
                    break
        return [pair for pair, _ in closeness.most_common()]

    def _accuracy(self) -> Iterator[str]:
        if not self.trials:
            yield "Accuracy: unknown, as no object has a second photo to test on."
            return
        count = len(self.trials)
        right = sum(answer.best == shown for shown, answer in self.trials)
        named = sum(answer.label == shown for shown, answer in self.trials)
        yield (
            f"Cross-validated accuracy: {right / count:.0%} right and {named / count:.0%} named, "
            f"from single views of {count} held-out photos. Photos of one sitting flatter."
        )
        pairs = [f"{one!r} and {other!r}" for one, other in self.look_alikes]
        yield f"Look-alike pairs: {_some(pairs, '; ') or 'none'}."

    def _cutouts(self) -> Iterator[str]:
        photos = [each for each in self.model.examples() if each.is_photo]
        whole = sum(not is_cut_out(self.model.cutouts(each)[0]) for each in photos)
        yield f"Not cut out: {whole} of {len(photos)} photos."
        if whole:
            yield (
                "- Their background counts as part of the object. Live cameras cut objects out, so "
                "use a plain background, or teach through the cameras."
            )

    def _advice(self) -> Iterator[str]:
        groups = self.model.groups
        if few := [repr(name) for name, group in groups.items() if len(group) < ENOUGH_PHOTOS]:
            yield f"- About ten photos from all sides would help {_some(few, ', ')}."
        if self.look_alikes:
            yield "- Photograph look-alikes from the sides on which they differ, or merge them."
        wrong = sum(answer.best != shown for shown, answer in self.trials)
        if wrong > (1 - GOOD_ACCURACY) * len(self.trials) and self.model.profile.recipe != "neural":
            yield "- `--recipe neural` is better on loose produce and on everyday photos."
        if self.model.profile.recipe == "tree":
            yield "- `--recipe default` is more accurate, and better at telling strangers."
        if len(groups) < 3:
            yield "- Add the things that might be mistaken for these, as objects of their own."


def training_report(model: Model) -> Report:
    """Train again without some of the photos, and test on those.

    Leaving photos out of the classifier alone would flatter, as the vocabulary has learnt them too.
    """
    rng, kept, held = np.random.default_rng(0), list[Example](), list[Example]()
    groups = list(model.groups.values())
    share = max(HELD_OUT_EVERY, MOST_CHECKED_PHOTOS // max(1, len(groups)))
    for number in rng.permutation(len(groups)):
        photos = [each for each in groups[number] if each.is_photo]
        photos = [photos[place] for place in rng.permutation(len(photos))[:share]]
        if len(kept) + len(held) < MOST_CHECKED_PHOTOS:
            count = max(len(photos) // HELD_OUT_EVERY, len(photos) > 1)
            held += photos[:count]
            kept += photos[count:]
    if not held:
        return Report(model, [])
    part = Contents({each.id: each for each in kept}, model.contents.pictures)
    smaller = train(None, model=Model(model.profile, part))
    encode = Encoder(smaller.profile, 1).encode
    views = [View(1, (), encode(unpack_cutout(model.cutouts(each)[0])).words) for each in held]
    answers = Recognizer(smaller).classify([[view] for view in views])
    return Report(model, [(each.name, answer) for each, answer in zip(held, answers, strict=True)])


def dropped_objects(old: Model, new: Model) -> list[str]:
    """Return the objects of which nothing is left, under any name."""
    held = new.contents.examples
    return [
        name
        for name, group in old.groups.items()
        if new.spelling(name) not in new.groups and not any(each.id in held for each in group)
    ]


def _some(items: list[str], separator: str) -> str:
    more = f", and {len(items) - _LISTED} more" if len(items) > _LISTED else ""
    return separator.join(items[:_LISTED]) + more
