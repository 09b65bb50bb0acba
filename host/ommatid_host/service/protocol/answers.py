"""Recognition that never raises, so that each sighting closes whatever is wrong with another."""

import logging
from collections.abc import Sequence

from ommatid_host.recognition.recognizer import Answer, Recognizer
from ommatid_host.recovery import View
from ommatid_host.service.protocol.stations import OpenSighting
from ommatid_node.errors import PayloadError

log = logging.getLogger(__name__)


def answer_alone(recognizer: Recognizer, view: View) -> Answer:
    try:
        return recognizer.recognize([view])
    except Exception:  # it will be met again, and reported, when the view's sighting is answered
        return _no_answer([view])


def answer_all(recognizer: Recognizer, sightings: Sequence[OpenSighting]) -> list[Answer]:
    """Views that cannot be read are taken out of their sightings."""
    received = [sighting.all_views for sighting in sightings if sighting.views]
    try:
        recovered = [
            # Those that were grouped by likeness have their words already.
            views if all(view.exact for view in views) else recognizer.recovery.recover(views)
            for views in received
        ]
        answers = iter(recognizer.classify(recovered) if recovered else ())
        return [next(answers) if sighting.views else _no_answer([]) for sighting in sightings]
    except Exception as error:
        if len(sightings) > 1:
            return [answer_all(recognizer, [sighting])[0] for sighting in sightings]
        if isinstance(error, PayloadError) and _drop_unreadable(recognizer, sightings[0]):
            return answer_all(recognizer, sightings)
        log.exception("a sighting could not be recognised, and is stored as unknown")
        return [_no_answer(received[0])]


def _drop_unreadable(recognizer: Recognizer, sighting: OpenSighting) -> bool:
    count = len(sighting.all_views)
    for views in (sighting.further, sighting.views):
        for slot, view in list(views.items()):
            try:
                recognizer.recovery.recover([view])
            except Exception as error:
                log.warning("%s sent a view that cannot be read: %s", view.camera, error)
                sighting.senders[slot].peer.rejected += 1
                del views[slot]
                sighting.further.pop(slot, None)
    return len(sighting.all_views) < count


def _no_answer(views: list[View]) -> Answer:
    return Answer(None, None, 0.0, [], views)
