"""Teaching a model what a sighting showed."""

from collections.abc import Sequence

from ommatid_host.recognition.cutouts import pack_cutout, unpack_cutout
from ommatid_host.recognition.examples import WORD, Example, example_id, pack_views
from ommatid_host.recognition.model import Model
from ommatid_host.recovery import View
from ommatid_node.errors import OmmatidError
from ommatid_node.watching.foreground import cut_out


def sighting_example(
    views: Sequence[View], station: str, time: float, sighting: int | None
) -> tuple[Example, tuple[bytes, ...]]:
    """Return an example that has no name yet, and its pictures."""
    id = example_id([f"{station} {time:.3f}".encode(), *(view.payloads[0] for view in views)])
    # Words that were not recovered exactly are partly wrong, and would stay so in the model.
    usable = list({v.words.tobytes(): v for v in views if v.exact and len(v.words)}.values())
    if not usable:
        raise OmmatidError("no view of this sighting was recovered exactly; teach from another")
    jpegs = [view.picture for view in usable if view.picture]
    pictures = tuple(pack_cutout(cut_out(unpack_cutout(jpeg))) for jpeg in jpegs)
    if len(pictures) < len(usable):  # relearning from some would lose the other views
        pictures = ()
    words = pack_views([view.words for view in usable])
    return Example(
        id, "", "taught", words, len(pictures), station, "", sighting, float(time)
    ), pictures


def teach(
    model: Model, name: str, example: Example, pictures: tuple[bytes, ...] = ()
) -> tuple[Model, int]:
    """Return the model with `example` under `name`, and how many views that object has gained.

    A sighting that was taught before is moved. So is any with one of the very same views, as from
    a still picture, since no classifier could tell two such objects apart.
    """
    name, example = model.spelling(name), model.contents.examples.get(example.id, example)
    views = _packed_views(example)
    same = [
        each
        for each in model.contents.examples.values()
        if not each.removed and not each.is_photo and any(view in each.words for view in views)
        if not views.isdisjoint(_packed_views(each))
    ]
    had = {view for each in same if each.name == name for view in _packed_views(each)}
    taught = [each._replace(name=name, removed=0) for each in (*same, example)]
    title = f"teach sighting {example.sighting} as {name!r}"
    return model.changed(title, taught, {example.id: pictures}), len(views - had)


def _packed_views(example: Example) -> set[bytes]:
    return {view.astype(WORD).tobytes() for view in example.views}
