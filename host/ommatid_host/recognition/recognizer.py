"""From a sighting's payloads to its answer."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from functools import cache, partial

import numpy as np

from ommatid_host.recognition.enrolled import Enrolled
from ommatid_host.recognition.model import Model
from ommatid_host.recognition.overlap import OverlapClassifier
from ommatid_host.recognition.vectors import VectorClassifier
from ommatid_host.recovery import Recovery, View
from ommatid_node.encoder import Encoder
from ommatid_node.errors import OmmatidError
from ommatid_node.projection.payload import SLOTS
from ommatid_node.sources.images import ImageLike, load_image
from ommatid_node.watching.foreground import cut_out
from ommatid_node.words.vocabulary import BagVocabulary, VectorVocabulary

RANKED = 5
NAMED_FROM = 0.5  # confidence
SURE_FROM = 0.8


@dataclass(frozen=True)
class Answer:
    label: str | None  # None for unknown
    best: str | None  # the likeliest object regardless; None only if the model has no objects
    confidence: float  # that `best` is right, and not another object or a stranger
    ranking: list[tuple[str, float]]  # the likeliest objects and their probabilities, `best` first
    views: list[View] = field(repr=False)

    @property
    def unsure(self) -> bool:
        """Whether more words might change the answer."""
        return self.confidence < SURE_FROM and any(len(view.words) for view in self.views)


class Recognizer:
    def __init__(self, model: Model, earlier: "Recognizer | None" = None) -> None:
        """`earlier` is that of the model before an edit, from which what still holds is taken."""
        self.model, self._encoder = model, cache(partial(Encoder, model.profile))
        profile, vocabulary = model.profile, model.profile.vocabulary
        earlier = earlier if earlier and earlier.model.profile is profile else None
        self.classifier: OverlapClassifier | VectorClassifier
        if isinstance(vocabulary, BagVocabulary):
            enrolled = model.enrolled
            self.classifier = OverlapClassifier(vocabulary, enrolled, model.contents.fit)
        else:
            assert isinstance(vocabulary, VectorVocabulary)
            enrolled = Enrolled.of([], profile.word_count)  # such words give recovery no prior
            before = earlier.classifier if earlier else None
            assert not isinstance(before, OverlapClassifier)
            self.classifier = VectorClassifier(vocabulary, list(model.groups.values()), before)
        self.recovery = Recovery(profile, enrolled.counts, enrolled.labels)

    def recognize(self, views: Sequence[View]) -> Answer:
        """Name what one station's views show. Raises PayloadError."""
        return self.recognize_many([views])[0]

    def recognize_images(self, images: Sequence[ImageLike]) -> Answer:
        """Encode and decode images as one sighting, each from the next camera."""
        if not 1 <= len(images) <= len(SLOTS):
            raise OmmatidError(f"a sighting has 1 to {len(SLOTS)} views, not {len(images)}")
        pairs = zip(SLOTS, images, strict=False)
        return self.recognize([View(slot, (self.encode(image, slot),)) for slot, image in pairs])

    def encode(self, image: ImageLike, slot: int) -> bytes:
        return self._encoder(slot).encode(cut_out(load_image(image))).payload

    def recognize_many(self, sightings: Sequence[Sequence[View]]) -> list[Answer]:
        """Like `recognize` on each, but faster."""
        return self.classify([self.recovery.recover(views) for views in sightings])

    def classify(self, sightings: Sequence[list[View]]) -> list[Answer]:
        """Name sightings whose words are already known."""
        # A featureless view says nothing, for or against.
        seen = [[view.words for view in views if len(view.words)] for views in sightings]
        objects = self.model.objects
        judged = [words for words in seen if words and objects]
        chances = iter(self.classifier.chances(judged) if judged else ())
        return [
            self._answer(*next(chances), views)
            if words and objects
            else Answer(None, objects[0] if objects else None, 0.0, [], views)
            for views, words in zip(sightings, seen, strict=True)
        ]

    def _answer(self, numbers: np.ndarray, chances: np.ndarray, views: list[View]) -> Answer:
        leaders = (-chances).argsort(kind="stable")[:RANKED].tolist()
        ranking = [(self.model.objects[numbers[place]], chances.item(place)) for place in leaders]
        best, confidence = ranking[0]
        return Answer(best if confidence > NAMED_FROM else None, best, confidence, ranking, views)
