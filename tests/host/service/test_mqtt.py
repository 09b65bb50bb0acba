import json
import re
import signal
import subprocess
from collections import Counter
from contextlib import ExitStack
from unittest.mock import Mock

import pytest
from typer.testing import CliRunner

from ommatid_host.cli import app
from ommatid_host.service.host import Host
from ommatid_host.service.mqtt.broker import Broker, BrokerSettings
from ommatid_host.service.mqtt.link import GatewayLink
from ommatid_node.errors import OmmatidError
from ommatid_node.links import open_link
from tests.support import synthetic
from tests.support.broker import MOSQUITTO, Listener, Mosquitto, write_certificate
from tests.support.console import Command, http, make_site, serve
from tests.support.fleet import Fleet
from tests.support.radios import settings, wait_for

needs_mosquitto = pytest.mark.skipif(not MOSQUITTO, reason="mosquitto is not installed")
STATIONS = ["a", "b", "c", "d"]


def answer(sighting):
    views = [(view["camera"], view["bytes"], view["exact"]) for view in sighting["views"]]
    return sighting["station"], sighting["label"], sighting["confidence"], views


@needs_mosquitto
def test_two_gateways_and_two_recognisers_answer_like_one_process(model, profile, shot, tmp_path):
    site = make_site(tmp_path / "site", STATIONS, window=0.5)

    def play(fleet, trigger, heard):
        """Show eight objects, and return the answers to them."""
        start = len(heard())
        for index in range(8):
            fleet.scene[STATIONS[index % 4]] = shot(index)
            trigger(STATIONS[index % 4])
            wait_for(lambda count=start + index: len(heard()) > count)
        return list(map(answer, heard()[start:]))

    with (
        Fleet(site, profile) as fleet,
        Host(site, model, [open_link(fleet.urls[0], site.radio)]) as host,
    ):
        wait_for(lambda: fleet.ready)
        expected = play(
            fleet, host.network.trigger, lambda: [r.as_dict() for r in host.feed.since(0)[0]]
        )
    assert [label for _, label, _, _ in expected] == synthetic.object_names(8)

    with ExitStack() as stack:
        enter = stack.enter_context
        broker = enter(Mosquitto(tmp_path))
        listener = enter(Listener(broker))
        fleet = enter(Fleet(site, profile, radios=2))  # a and c on one radio, b and d on the other
        for name, url in zip(["west", "east/+"], fleet.urls, strict=True):
            options = "--link", url, "--pan", site.settings.pan, "--name", name
            enter(Command("gateway", "--mqtt", broker.url, *options))
        hosts = [
            enter(serve(model, site, [], "--mqtt", broker.url, "--station", one, "--station", two))
            for one, two in ("ab", "cd")
        ]
        apis = [enter(http(host.url)) for host in hosts]

        def trigger(station):
            words = "camera", "trigger", station.upper(), "--site", str(site.folder)
            assert CliRunner().invoke(app, words, catch_exceptions=False).exit_code == 0

        def heard():
            messages = list(listener.messages)
            return [json.loads(body) for topic, body in messages if topic.endswith("/sighting")]

        def all_online(since):
            """Two gateways, two recognisers and twelve cameras."""
            return Counter(dict(listener.messages[since:]).values())[b"online"] == 16

        wait_for(lambda: fleet.ready and all_online(0))
        assert play(fleet, trigger, heard) == expected

        wait_for(lambda: sum(len(host.lines) for host in hosts) == 8)
        broker.kill()
        wait_for(lambda: all("broker" in str(a.get("api/status").json()["problems"]) for a in apis))
        since = len(listener.messages)
        broker.start()
        wait_for(lambda: all_online(since) and fleet.ready)
        repeats = [json.dumps(each) for each in heard()[8:]]  # QoS 1, had an ack been lost
        assert set(repeats) <= set(map(json.dumps, heard()[:8]))
        assert play(fleet, trigger, heard) == expected

        wait_for(lambda: sum(len(host.lines) for host in hosts) == 16)
        hosts[0].end()
        hosts[1].process.kill()
        for id in {sighting["host"] for sighting in heard()}:
            wait_for(lambda id=id: listener.latest[f"ommatid/hosts/{id}/status"] == b"offline")
        for host, own in zip(hosts, ("ab", "cd"), strict=True):
            assert list(map(answer, host.sightings)) == [e for e in expected if e[0] in own] * 2
        assert len(heard()) == 16 + len(repeats)


@needs_mosquitto
def test_home_assistant_finds_entities_whose_topics_are_the_real_ones(running, tmp_path):
    with Mosquitto(tmp_path) as broker:
        address = BrokerSettings.parse(f"{broker.url}/plant/one")
        with (
            running(["a/+/# ü"], mqtt=address, home_assistant=True) as run,
            Listener(broker) as listener,
        ):

            def configs():
                found = listener.latest.items()
                return {t: json.loads(b) for t, b in found if t.startswith("home") and b}

            wait_for(lambda: len(configs()) == 5)
            label = run.see(3).label
            topic = "plant/one/stations/a%2F%2B%2F%23%20%C3%BC/sighting"
            assert json.loads(wait_for(lambda: listener.latest.get(topic)))["label"] == label
            for name, config in configs().items():
                form = r"homeassistant/(sensor|binary_sensor)/([a-zA-Z0-9_-]+)/config"
                assert re.fullmatch(form, name)[2] == config["unique_id"]
                assert config["device"]["name"] == "a/+/# ü"
                assert listener.latest[config["availability_topic"]] == b"online"
                if "payload_on" in config:
                    wait_for(lambda c=config: listener.latest[c["state_topic"]] == b"online")
                else:
                    assert config["state_topic"] == topic
            run.site.remove_camera("a/+/# ü-2")
            wait_for(lambda: len(configs()) == 4)


@needs_mosquitto
def test_two_recognisers_for_one_station_say_so(running, model, tmp_path):
    with Mosquitto(tmp_path) as broker:
        address = BrokerSettings.parse(broker.url)
        other = make_site(tmp_path / "other", ["door"])
        with running(mqtt=address) as run:
            with Host(other, model, [], mqtt=address):
                wait_for(lambda: "also serves door" in str(run.host.problems()))
            wait_for(lambda: not run.host.problems())


@needs_mosquitto
def test_a_packet_that_two_gateways_hear_arrives_once_and_junk_not_at_all(tmp_path):
    with Mosquitto(tmp_path) as mosquitto, Listener(mosquitto) as listener:
        broker = Broker(BrokerSettings.parse(mosquitto.url), "test", "status")
        link = GatewayLink(broker).open(settings(0))
        link.listen_to([5])
        broker.start()
        wait_for(lambda: listener.latest.get("ommatid/status"))
        for topic, payload in [
            ("5/west", b""),
            ("5/west", bytes(200)),
            ("6/west", b"\xc4other"),
            ("5/west", b"\xc4one"),
            ("5/east", b"\xc0one"),
            ("5/east", b"\x7ftwo"),
        ]:
            listener.client.publish(f"ommatid/up/{topic}", payload)
        packets = [link.receive(60), link.receive(60)]
        assert [(p.source, p.data, p.rssi) for p in packets] == [
            (5, b"one", -60),
            (5, b"two", None),
        ]
        link.send(5, b"reply")
        assert wait_for(lambda: listener.latest.get("ommatid/down/east/5")) == b"reply"
        broker.stop()


@needs_mosquitto
def test_tls_and_passwords(tmp_path, monkeypatch):
    pem, stranger, own = (write_certificate(tmp_path / f"{name}.pem") for name in "abc")
    (tmp_path / "users").write_text("o@m:sesame\n")
    subprocess.run(["mosquitto_passwd", "-U", tmp_path / "users"], check=True)
    (tmp_path / "password").write_text("\ufeffsesame \r\n \r\n")
    monkeypatch.setenv("OMMATID_MQTT_PASSWORD", "wrong")
    lines = f"certfile {pem}", f"keyfile {pem}", f"cafile {own}", "require_certificate true"
    with Mosquitto(tmp_path, *lines, f"password_file {tmp_path / 'users'}") as mosquitto:
        url = f"mqtts://o%40m@127.0.0.1:{mosquitto.port}?cert={own}"
        for query, problem in [
            (f"&ca={pem}&password_file={tmp_path / 'password'}", None),
            (f"&ca={pem}", "refused us: Not authorized"),
            (f"&ca={stranger}", "CERTIFICATE_VERIFY_FAILED"),
        ]:
            broker = Broker(BrokerSettings.parse(url + query), "test", "status")
            broker.start()
            wait_for(lambda broker=broker: broker.connected or broker.problem)
            assert problem in broker.problem if problem else broker.connected
            broker.stop()


@needs_mosquitto
def test_without_its_broker_a_host_works_and_publishes_later(running, tmp_path):
    lines = "allow_anonymous true", "persistence true", f"persistence_location {tmp_path}/"
    with Mosquitto(tmp_path, *lines) as broker, Listener(broker) as listener:
        broker.kill(number=signal.SIGTERM)  # so that it saves the listener's subscription
        with running(mqtt=BrokerSettings.parse(broker.url)) as run:
            assert run.see(0).id == 1
            assert "cannot be reached" in wait_for(run.host.problems)[0]
            broker.start()
            published = wait_for(lambda: listener.latest.get("ommatid/stations/door/sighting"))
            assert json.loads(published)["id"] == 1


@pytest.mark.parametrize(
    ("url", "message"),
    [
        ("mqtt://me:sesame@127.0.0.1", "may not hold a password"),
        ("mqtt://me@127.0.0.1?password=sesame", "may not hold a password"),
        ("mqtt://me:sesame@127.0.0.1:port", "has the form"),
        ("127.0.0.1:1883", "has the form"),
        ("mqtt://", "has the form"),
        ("mqtt://127.0.0.1?tls=1", "has the form"),
        ("mqtt://127.0.0.1/a/+", "prefix"),
        ("mqtt://127.0.0.1/a/#", "prefix"),
        ("mqtt://127.0.0.1?ca=ca.pem", "need TLS"),
        ("mqtts://127.0.0.1?ca=/missing.pem", "/missing.pem"),
    ],
)
def test_bad_urls_are_explained_without_repeating_a_password(url, message):
    with pytest.raises(OmmatidError, match=message) as caught:
        BrokerSettings.parse(url)
    assert "sesame" not in str(caught.value)


def test_a_repeated_hello_gets_through_another_gateway_when_the_first_has_died():
    broker = Mock(topic=str)
    link = GatewayLink(broker).open(None)
    link.listen_to([7])
    arrive = broker.route.call_args.args[1]

    def heard_by(*gateways):
        for gateway in gateways:
            arrive(["up", "7", gateway], b"\x7fhello")
        link.send(7, b"welcome")
        return len(list(iter(lambda: link.receive(0), None))), broker.publish.call_args.args[0]

    assert [heard_by("a", "b") for _ in range(20)] == [(1, "down/a/7")] * 20
    assert [heard_by("b") for _ in range(2)] == [(1, "down/b/7")] * 2
