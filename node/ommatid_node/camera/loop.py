"""`ommatid-node run`. One thread looks and encodes; another answers the host meanwhile."""

import logging
import os
import socket
import threading
import time
from collections.abc import Mapping
from contextlib import suppress
from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import Any

import cv2

from ommatid_node.camera.config import CameraConfig, load_config
from ommatid_node.camera.doctor import current_faults
from ommatid_node.camera.profile_store import ProfileStore, tried_encoder
from ommatid_node.encoder import Encoder
from ommatid_node.errors import OmmatidError
from ommatid_node.faults import Fault
from ommatid_node.links import HOST, Link, RadioSettings, open_link
from ommatid_node.profile import Profile
from ommatid_node.protocol.camera import CameraProtocol
from ommatid_node.protocol.stays import Stay
from ommatid_node.signals import Stop
from ommatid_node.sources import open_source
from ommatid_node.watching.reports import Report
from ommatid_node.watching.watcher import Watcher

log = logging.getLogger(__name__)

_TICK = 0.1  # seconds
_CHECKUP = 1.0
_SAVE_EVERY = 8192  # bytes of a download, or an eighth of it, since each save writes it all
_LAST_WAIT = 3.0  # seconds for which a camera that is told to stop still tries to deliver
_HOST_PATIENCE = 15.0  # seconds of silence before it is worth a warning


class Node:
    def __init__(
        self, config: CameraConfig, link: Link, watcher: Watcher, stop: threading.Event
    ) -> None:
        self._stop = stop
        self._config, self._link, self._watcher = config, link, watcher
        self._store = ProfileStore(config.profile, config.state)
        profile = self._store.load(config.slot)
        self._encoder = Encoder(profile, config.slot) if profile else None
        self._protocol = CameraProtocol(
            config.key,
            partial(link.send, HOST),
            profile.digest if profile else b"",
            config.snapshots,
        )
        self._protocol.resume = self._store.load_partial()
        self._lock = threading.Lock()  # guards the protocol
        self._wake, self._ended = threading.Event(), threading.Event()
        self._saved = self._views = self._dropped = 0
        self._refused: object = None  # a download that was no usable profile
        self._was_ready = False
        self._warn_at = time.monotonic() + _HOST_PATIENCE

    def run(self) -> None:
        """Return once `stop` is set, or a file has ended and the host has stored all of it.

        Raises OmmatidError if the file has ended and some of its views were lost.
        """
        radio = threading.Thread(target=self._answer_host, name="radio", daemon=True)
        radio.start()
        checkup = 0.0
        try:
            while not self._stop.is_set() and not self._is_done():
                if not radio.is_alive():
                    raise OmmatidError("the radio thread has failed")
                self._wake.clear()
                if time.monotonic() >= checkup:
                    checkup = time.monotonic() + _CHECKUP
                    self._check_up()
                self._tend_download()
                self._share_frames()
                self._wake.wait(self._watch())
            self._wait_for_receipt()
        finally:
            self._ended.set()
            radio.join()
            self._protocol.close()
            self._save_download(at_least=1)
        if not (lost := self._protocol.dropped + self._protocol.unconfirmed):
            log.info("made %d views, and the host has them all", self._views)
            return
        summary = f"made {self._views} views, of which the host never confirmed {lost}"
        if not self._stop.is_set():
            raise OmmatidError(summary)
        log.warning("%s", summary)

    def _wait_for_receipt(self) -> None:
        self._protocol.hurry = True
        give_up_at = time.monotonic() + _LAST_WAIT
        while time.monotonic() < give_up_at:
            with self._lock:
                if self._protocol.delivered or not self._protocol.ready:
                    return
            self._share_frames()
            time.sleep(_TICK / 2)

    def _answer_host(self) -> None:
        protocol = self._protocol
        while not self._ended.is_set():
            packet = self._link.receive(_TICK)
            with self._lock:
                if packet:
                    protocol.receive(packet.data, time.monotonic())
                if self._link.up:  # or it would back off just when the radio comes up
                    protocol.tick(time.monotonic())
            if packet and (protocol.triggers or protocol.wanted_tracks or protocol.hurry):
                self._wake.set()

    def _is_done(self) -> bool:
        with self._lock:
            return self._watcher.finished and self._protocol.delivered

    def _watch(self) -> float:
        """Look once if it is time to, and return the seconds until the next look."""
        protocol, watcher = self._protocol, self._watcher
        if protocol.snapshot_request is not None:
            jpeg = watcher.snapshot()
            with self._lock:
                protocol.share_snapshot(jpeg)
        with self._lock:
            trigger = protocol.triggers[0] if protocol.triggers else None
            protocol.hurry = watcher.finished or not (watcher.source.live or protocol.has_room)
            # A file can wait for the host; the world cannot.
            waits = protocol.hurry or not (watcher.source.live or protocol.ready)
        if trigger is None and (waits or time.monotonic() < watcher.next_look):
            return _TICK if waits else min(_TICK, watcher.next_look - time.monotonic())
        for report in watcher.look(trigger):
            self._send(report, trigger if report.track is None else None)
        with self._lock:
            if trigger is not None and trigger in protocol.triggers:
                protocol.triggers.remove(trigger)
        return 0.0

    def _send(self, report: Report, trigger: int | None) -> None:
        protocol, encoder, track = self._protocol, self._encoder, report.track
        view = encoder.encode(report.cutout, protocol.opening) if encoder else None
        when = (
            report.captured if track is None else Stay(report.entered, report.captured, report.left)
        )
        timed = trigger is not None or not self._watcher.source.stills
        self._views += 1
        with self._lock:
            if encoder and view:
                refine = partial(encoder.refine, view)
                protocol.report(view.payload, refine, when, time.monotonic(), trigger, timed, track)
            else:
                protocol.dropped += 1

    def _share_frames(self) -> None:
        with self._lock:
            tracks = list(self._protocol.wanted_tracks)
        for track in tracks:
            cutout, encoder = self._watcher.another_cutout(track), self._encoder
            payload = encoder.encode(cutout).payload if encoder and cutout is not None else b""
            with self._lock:
                self._protocol.share_frame(track, payload)

    def _check_up(self) -> None:
        _notify_systemd("WATCHDOG=1")
        faults = current_faults(self._link, self._watcher.source)
        if self._refused or not (self._encoder or self._protocol.download):
            faults |= Fault.PROFILE_BAD
        with self._lock:
            self._protocol.set_faults(int(faults))
            ready, connected = self._protocol.ready, self._protocol.connected
        if self._protocol.dropped > self._dropped:
            self._dropped = self._protocol.dropped
            log.warning("%d views so far were given up before a host had them", self._dropped)
        if ready and not self._was_ready:
            log.info("camera %s is reporting to its host", self._config.name)
        self._was_ready = ready
        if connected or not self._link.up:
            self._warn_at = time.monotonic() + _HOST_PATIENCE
        elif time.monotonic() > self._warn_at:
            self._warn_at = float("inf")
            log.warning("no host answers; does `ommatid serve` run, on this camera's site?")

    def _tend_download(self) -> None:
        download = self._protocol.download
        if download is None:
            self._saved, self._refused = 0, None
        elif not download.done:
            self._save_download(at_least=max(_SAVE_EVERY, self._saved // 8))
        elif download is not self._refused:
            try:
                profile = Profile.from_bytes(bytes(download.data), "the host's profile")
                self._encoder = tried_encoder(profile, self._config.slot)
            except OmmatidError as error:
                log.error("%s", error)
                self._refused = download
                return
            self._store.save(profile)
            with self._lock:
                self._protocol.switch_profile(profile.digest)
            log.info("switched to profile %s", profile.digest[:8].hex())

    def _save_download(self, at_least: int) -> None:
        download = self._protocol.download
        if download and abs(len(download.data) - self._saved) >= at_least:
            self._saved = len(download.data)
            self._store.save_partial(download.offer.digest, bytes(download.data))


def run(path: Path, overrides: Mapping[str, Any]) -> None:
    cv2.setNumThreads(1)  # frames are small, and a pool of threads costs memory
    config = replace(load_config(path), **overrides)
    if config.state is None and (folder := os.environ.get("STATE_DIRECTORY")):  # from systemd
        config = replace(config, state=Path(folder))
    with (
        open_source(config.source, config.loop) as source,
        open_link(config.link, RadioSettings(config.pan, config.channel, config.address)) as link,
    ):
        node = Node(config, link, Watcher(source, config.watching), Stop())
        _notify_systemd("READY=1")
        node.run()


def _notify_systemd(message: str) -> None:
    if address := os.environ.get("NOTIFY_SOCKET"):
        with suppress(OSError), socket.socket(socket.AF_UNIX, socket.SOCK_DGRAM) as channel:
            abstract = address.startswith("@")
            path = "\0" + address[1:] if abstract else address
            channel.sendto(message.encode(), socket.MSG_DONTWAIT, path)
