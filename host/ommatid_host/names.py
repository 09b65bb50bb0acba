"""Names that people type, of objects, cameras and stations."""

import unicodedata


def tidy(name: str) -> str:
    """Return the one spelling of a name, whether it was typed or read from a folder."""
    return " ".join(unicodedata.normalize("NFC", name).split())


def name_key(name: str) -> str:
    """Two names with the same key look alike to people, and are the same name."""
    return tidy(unicodedata.normalize("NFKC", name)).casefold()


def printable(text: str) -> str:
    """Names may not move the cursor, or turn the line around."""
    return "".join(char if char.isprintable() else "\N{REPLACEMENT CHARACTER}" for char in text)
