"""Rebuilds a JPEG or a PNG from its pixel data alone, for files whose other parts are unsound.

Some phones write no end marker, or a trailer of their own, and editors leave broken metadata.
"""

import re
import zlib

_JPEG_START, _JPEG_END = b"\xff\xd8", b"\xff\xd9"
_MARKER = re.compile(rb"\xff([^\x00\xd0-\xd7\xff])")  # not a stuffed byte, a restart or padding
_SCAN, _PROGRESSIVE, _FIRST_METADATA = 0xDA, 0xC2, 0xE0
_BETWEEN_SCANS = {0xC4, 0xDD, _SCAN}  # Huffman tables, a restart interval, the next scan
_ADOBE, _ADOBE_BYTES = b"Adobe", 12  # its segment says which colours the channels are
_FILLERS = b"\x00" * 64, b"\xa5" * 64

_PNG_START, _PNG_END = b"\x89PNG\r\n\x1a\n", b"\0\0\0\0IEND\xaeB`\x82"
_PNG_KEPT = {b"IHDR", b"PLTE", b"tRNS", b"IDAT", b"eXIf"}


def rebuilt(data: bytes) -> list[bytes]:
    """Return files that all decode alike only if `data` holds every pixel; none for other formats.

    A JPEG decoder makes up what is missing from whatever follows, so a JPEG gets two endings.
    """
    if data.startswith(_JPEG_START):
        body = _bare_jpeg(data)
        return [body + filler + _JPEG_END for filler in _FILLERS]
    return [_bare_png(data)] if data.startswith(_PNG_START) else []


def _bare_jpeg(data: bytes) -> bytes:
    kept, seen, at = [_JPEG_START], set(), len(_JPEG_START)
    while marker := _MARKER.search(data, at):
        kind, start = marker[1][0], marker.end()
        if _SCAN in seen:
            kept.append(data[at : marker.start()])
            if _PROGRESSIVE not in seen or kind not in _BETWEEN_SCANS:
                return b"".join(kept)
        seen.add(kind)
        at = start + int.from_bytes(data[start : start + 2], "big")
        content = data[start + 2 : at]
        is_adobe = content.startswith(_ADOBE) and len(content) >= _ADOBE_BYTES
        if kind < _FIRST_METADATA or is_adobe:
            kept.append(data[marker.start() : at])
    return b"".join([*kept, data[at:]])


def _bare_png(data: bytes) -> bytes:
    kept, at = [_PNG_START], len(_PNG_START)
    while at < len(data):
        end = at + 8 + int.from_bytes(data[at : at + 4], "big")
        kind, checksum = data[at + 4 : at + 8], int.from_bytes(data[end : end + 4], "big")
        if kind in _PNG_KEPT and zlib.crc32(data[at + 4 : end]) == checksum:
            kept.append(data[at : end + 4])
        elif kind in {b"IDAT", b"IEND"}:
            break
        at = end + 4
    return b"".join([*kept, _PNG_END])
