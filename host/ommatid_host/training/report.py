"""What training tells its user at the end."""

from ommatid_host.recognition.model import Model


def dropped_objects(old: Model, new: Model) -> list[str]:
    """Return the objects of which nothing is left, under any name."""
    held = new.contents.examples
    return [
        name
        for name, group in old.groups.items()
        if new.spelling(name) not in new.groups and not any(each.id in held for each in group)
    ]


def training_report(model: Model) -> str:
    return ""
