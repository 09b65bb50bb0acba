"""Flat TOML files that people edit: each key has a rule, and each mistake a message."""

import json
import tomllib
import unicodedata
from collections.abc import Callable, Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from ommatid_node.errors import OmmatidError
from ommatid_node.storage import check_format

FORMAT = 1
MAX_FILE_BYTES = 65536


@dataclass(frozen=True)
class Rule:
    """What a key is for, and which values it takes."""

    purpose: str
    expected: str
    accepts: Callable[[Any], object]
    required: bool = False

    def check(self, key: str, value: object) -> None:
        if not self.accepts(value):
            found = "" if key == "key" else f", not {_literal(value)}"  # logs must hold no secret
            raise OmmatidError(f"{key} must be {self.expected}{found}")


def whole_number(purpose: str, low: int, high: int) -> Rule:
    expected = f"a whole number from {low} to {high}"
    return Rule(purpose, expected, lambda value: type(value) is int and low <= value <= high, True)


def seconds(purpose: str, low: float, high: float) -> Rule:
    expected = f"a number of seconds from {low} to {high}"
    return Rule(purpose, expected, lambda v: type(v) in (int, float) and low <= v <= high)


def choice(purpose: str, *options: str | int) -> Rule:
    expected = " or ".join(map(_literal, options))
    return Rule(purpose, expected, lambda value: type(value) in (str, int) and value in options)


def zones(purpose: str) -> Rule:
    expected = (
        "a list of [x, y, width, height] in shares of the frame, "
        "such as [[0, 0.5, 1, 0.5]] for its lower half"
    )
    return Rule(purpose, expected, lambda v: isinstance(v, list | tuple) and all(map(_is_zone, v)))


def _is_zone(zone: object) -> bool:
    if not isinstance(zone, list | tuple) or [type(n) in (int, float) for n in zone] != [True] * 4:
        return False
    end = 1 + 1e-9  # decimal shares that add up to 1 may exceed it as floats
    return all(
        0 <= start < 1 and 0 < size <= end - start for start, size in (zone[::2], zone[1::2])
    )


def flag(purpose: str) -> Rule:
    return Rule(purpose, "true or false, without quotes", lambda value: isinstance(value, bool))


def text(purpose: str, required: bool = False) -> Rule:
    return Rule(purpose, "one line of text in quotes", is_one_line, required)


def is_one_line(value: object) -> bool:
    """Whether it is text, with something in it, and no controls or line breaks."""
    if not isinstance(value, str) or not value.strip():
        return False
    return {"Cc", "Cs", "Zl", "Zp"}.isdisjoint(map(unicodedata.category, value))


def read_settings(path: Path, rules: Mapping[str, Rule]) -> dict[str, Any]:
    with path.open("rb") as file:
        data = file.read(MAX_FILE_BYTES + 1)
    try:
        if len(data) > MAX_FILE_BYTES:
            raise OmmatidError(f"a settings file holds at most {MAX_FILE_BYTES} bytes")
        values = tomllib.loads(data.decode("utf-8-sig"))
        if type(found := values.pop("format", FORMAT)) is not int:
            raise OmmatidError(f"format must be {FORMAT}, not {_literal(found)}")
        check_format(found, FORMAT, "it")
        check_settings(values, rules)
        if missing := [key for key, rule in rules.items() if rule.required and key not in values]:
            raise OmmatidError(f"these settings are missing: {', '.join(missing)}")
    except UnicodeDecodeError:
        raise OmmatidError(f"{path} is not UTF-8 text; save it again as UTF-8") from None
    except (ValueError, RecursionError) as error:
        hint = 'a line reads name = "text", name = 12 or name = true, with straight quotes'
        raise OmmatidError(f"{path}: {error}; {hint}") from None
    except OmmatidError as error:
        raise type(error)(f"{path}: {error}") from None
    return values


def check_settings(values: Mapping[str, object], rules: Mapping[str, Rule]) -> None:
    for key, value in values.items():
        if key not in rules:
            import difflib  # only now, as a camera is short of memory

            near = difflib.get_close_matches(key.lower(), rules, n=1)
            hint = f"did you mean {near[0]}?" if near else f"the settings are {', '.join(rules)}"
            raise OmmatidError(f"there is no setting {key!r}; {hint}")
        rules[key].check(key, value)


def format_settings(title: str, values: Mapping[str, object], rules: Mapping[str, Rule]) -> str:
    lines = [f"# {title}", f"format = {FORMAT}"]
    for key, rule in rules.items():
        if values.get(key) is not None:
            lines += ["", f"# {rule.purpose}", f"{key} = {_literal(values[key])}"]
    return "\n".join(lines) + "\n"


def _literal(value: object) -> str:
    """JSON spells lines of text, numbers, booleans and lists as TOML does."""
    return json.dumps(value, ensure_ascii=False, default=str)
