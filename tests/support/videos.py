"""Video files, and a loopback RTSP camera that plays one."""

import itertools
import re
import socket
import struct
import threading
import time
from contextlib import contextmanager, suppress

import cv2
import numpy as np

_SDP = b"v=0\r\ns=test\r\nt=0 0\r\nm=video 0 RTP/AVP 33\r\na=control:track\r\n"  # MPEG-TS
_CHUNK = 7 * 188


def write_video(path, codec, frames, rate=25, size=(64, 48)):
    """Frame n is grey at level 10 n."""
    writer = cv2.VideoWriter(str(path), cv2.CAP_FFMPEG, cv2.VideoWriter_fourcc(*codec), rate, size)
    for number in range(frames):
        writer.write(np.full((size[1], size[0], 3), number * 10 % 256, np.uint8))
    writer.release()
    return path


@contextmanager
def rtsp_camera(stream):
    """Yield the URL of a camera that sends `stream`, and an event that cuts its connection."""
    cut = threading.Event()

    def serve(connection):
        lines = connection.makefile("rb")
        request = b""
        while not request.startswith(b"PLAY"):
            request = b"".join(itertools.takewhile(bytes.strip, lines))
            body = _SDP if request.startswith(b"DESCRIBE") else b""
            connection.sendall(
                b"RTSP/1.0 200 OK\r\nCSeq: %s\r\nSession: 1\r\nContent-Length: %d\r\n"
                b"Transport: RTP/AVP/TCP;unicast;interleaved=0-1\r\n\r\n%s"
                % (re.search(rb"CSeq: (\d+)", request)[1], len(body), body)
            )
        for number, start in enumerate(itertools.cycle(range(0, len(stream), _CHUNK))):
            if cut.is_set():
                return cut.clear()
            packet = struct.pack(">BBHII", 0x80, 33, number & 0xFFFF, number, 1)
            packet += stream[start : start + _CHUNK]
            connection.sendall(b"$\0" + len(packet).to_bytes(2) + packet)
            time.sleep(0.005)
        return None

    def accept():
        with suppress(OSError):
            while connection := server.accept()[0]:
                with connection, suppress(OSError, TypeError):
                    serve(connection)

    with socket.create_server(("127.0.0.1", 0)) as server:
        threading.Thread(target=accept, daemon=True).start()
        yield f"rtsp://admin:hunter2@127.0.0.1:{server.getsockname()[1]}/stream", cut
        server.shutdown(socket.SHUT_RDWR)
