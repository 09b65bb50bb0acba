"""Byte stuffing that keeps 0x7E free to mark frames, as XBee's API mode 2 defines it."""

FLAG = b"\x7e"
_ESCAPE = b"\x7d"
_PAIRS = [(bytes([byte]), bytes([0x7D, byte ^ 0x20])) for byte in (0x7D, 0x7E, 0x11, 0x13)]


def stuff(data: bytes) -> bytes:
    for plain, escaped in _PAIRS:
        data = data.replace(plain, escaped)
    return data


def unstuff(data: bytes) -> bytes:
    """Undo `stuff`. An escape at the very end yields nothing, as its byte has yet to come."""
    if _ESCAPE not in data:
        return data
    first, *rest = data.split(_ESCAPE)
    return first + b"".join([bytes([part[0] ^ 0x20]) + part[1:] for part in rest if part])
