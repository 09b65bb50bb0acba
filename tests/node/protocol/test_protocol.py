import hmac
import re
from pathlib import Path

import pytest
from cryptography.hazmat.primitives.ciphers import Cipher, algorithms, modes
from hypothesis import given
from hypothesis import strategies as st

from ommatid_node.protocol import messages as m
from ommatid_node.protocol.session import REPLAY_WINDOW, Greetings, Replayed, Session
from ommatid_node.protocol.transfer import Download, Upload

KEY, HELLO, WELCOME = bytes(range(16)), bytes(range(0xA0, 0xAC)), bytes(range(0xB0, 0xBC))


def sessions():
    return Session(KEY, HELLO, WELCOME, host=False), Session(KEY, HELLO, WELCOME, host=True)


def ccm(key, nonce, context, body):
    """RFC 3610 from bare AES, for a 12-byte nonce and an 8-byte tag."""

    def padded(data):
        return data + bytes(-len(data) % 16)

    first = bytes([0x40 | 3 << 3 | 2]) + nonce + len(body).to_bytes(3)
    blocks = first + padded(len(context).to_bytes(2) + context) + padded(body)
    mac = Cipher(algorithms.AES(key), modes.CBC(bytes(16))).encryptor().update(blocks)[-16:]
    counter = Cipher(algorithms.AES(key), modes.CTR(b"\2" + nonce + bytes(3))).encryptor()
    tag = counter.update(mac)[:8]
    return counter.update(body) + tag


def test_the_documented_vectors_match_the_code_and_a_plain_reading_of_the_text():
    page = (Path(__file__).parents[3] / "docs" / "protocol.md").read_text()
    documented = re.findall(r"`([0-9a-f]+)` \|$", page.split("## Test vectors")[1], re.MULTILINE)
    greeting, up, down = keys = [
        hmac.digest(KEY, b"ommatid 1 " + text, "sha256")[:16]
        for text in (b"greeting", b"up" + HELLO + WELCOME, b"down" + HELLO + WELCOME)
    ]
    boot = bytes(range(1, 9))
    plain = [
        b"\x20" + HELLO + ccm(greeting, HELLO, b"\x20", boot),
        b"\x21" + WELCOME + ccm(greeting, WELCOME, b"\x21" + HELLO, b""),
        b"\x2a\0\0\0" + ccm(down, bytes(12), b"\x2a", b"\1\2"),
        b"\x28\0\0\0" + ccm(up, bytes(12), b"\x28", b"\5\1\2\0\xca\xfe\1"),
        b"\x25\0\0\1" + ccm(up, bytes(11) + b"\1", b"\x25", b""),
    ]
    camera, host = sessions()
    assert plain == [
        Greetings(KEY).encrypt(m.Hello(boot), HELLO),
        Greetings(KEY).encrypt(m.Welcome(), WELCOME, answering=HELLO),
        host.encrypt(m.Trigger(258)),
        camera.encrypt(m.TriggeredView(5, 258, 0, b"\xca\xfe\1")),
        camera.encrypt(m.Goodbye()),
    ]
    assert documented == [each.hex() for each in keys + plain]


@given(st.lists(st.integers(0, 99), max_size=150))
def test_a_counter_is_accepted_once_and_only_within_the_window(order):
    camera, host = sessions()
    packets = [camera.encrypt(m.Trigger(number)) for number in range(100)]
    accepted = set()
    for number in order:
        if number in accepted or number <= max(accepted, default=0) - REPLAY_WINDOW:
            with pytest.raises(Replayed):
                host.decrypt(packets[number])
        else:
            assert host.decrypt(packets[number]) == m.Trigger(number)
            accepted.add(number)


def test_every_bit_of_a_packet_is_authenticated():
    camera, host = sessions()
    packet = camera.encrypt(m.TimedView(1, 2, 0, bytes(64)))
    for bit in range(8 * len(packet)):
        with pytest.raises(m.Rejected):
            host.decrypt((int.from_bytes(packet) ^ 1 << bit).to_bytes(len(packet)))
    assert host.decrypt(packet).data == bytes(64)


@given(st.integers(0, 255), st.binary(max_size=45))
def test_any_bytes_decode_to_a_message_or_are_rejected(header, body):
    for length in range(len(body) + 1):
        try:
            message = m.decode(bytes([header]), body[:length])
        except m.Rejected:
            continue
        assert header >> 5 == m.VERSION
        assert m.decode(*m.encode(message)) == message


@given(st.binary(min_size=1, max_size=200), st.sampled_from([1, 8, 79]), st.randoms())
def test_a_download_survives_loss_repeats_and_disorder(piece, repeats, rng):
    data, wants = piece * repeats, []
    upload = Upload(data)
    download = Download(upload.offer, wants.append)
    for step in range(10_000):
        download.tick(10.0 * step)
        if download.done:
            break
        chunks = list(upload.answer(wants[-1]))
        for chunk in [*rng.choices(chunks, k=len(chunks)), chunks[0]]:
            download.receive(chunk, 10.0 * step)
    assert download.done
    assert download.data == data
