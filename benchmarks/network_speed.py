"""From a working image to a payload, against ResNet-18 in ONNX Runtime."""

from functools import partial

import cv2

from benchmarks.support import networks, protocols
from benchmarks.support.report import race
from ommatid_host.training.learning import train
from ommatid_node.encoder import Encoder
from ommatid_node.sources.images import load_image
from ommatid_node.watching.foreground import cut_out
from ommatid_node.words.neural_network import SIDE, network_input, network_picture
from tests.support.pages import publish, table

VIEWS, ROUNDS = 10, 15
PEER = "ResNet-18"
METHOD = f"""
One thread, in one run. The systems take turns on {VIEWS} views of each set, and each one's best of
{ROUNDS} rounds counts. Ommatid's time runs from the working image to the payload. ResNet-18 runs at
{SIDE} px in ONNX Runtime, and its time is the network's alone, without the pooling, the map or any
coding. COIL's views are cut out, so they have fewer patches than the cartons' whole pictures.
[Accuracy](embedding.md) has a page of its own.
"""


def on_each(run, items):
    return [run(item) for item in items]


def rows(title, split, encoders, resnet):
    cutouts = [cut_out(load_image(paths[0])) for paths in [*split.test.values()][:VIEWS]]
    runners = {PEER: partial(on_each, resnet, [network_input(network_picture(c)) for c in cutouts])}
    for recipe, encoder in encoders.items():
        images = [encoder.vocabulary.working_image(cutout) for cutout in cutouts]
        runners[f"`{recipe}`"] = partial(on_each, encoder.encode_working_image, images)
    seconds = race(runners, ROUNDS)
    return [
        [title, name, f"{taken / VIEWS * 1e3:.3g}", f"{seconds[PEER] / taken:.1f}"]
        for name, taken in seconds.items()
    ]


if __name__ == "__main__":
    cv2.setNumThreads(1)
    sets = {"COIL-100": protocols.coil(0), "Cartons": protocols.cartons()}
    photos = {name: paths[:2] for name, paths in sets["Cartons"].train.items()}
    encoders = {name: Encoder(train(photos, name).profile, 1) for name in ("neural", "default")}
    resnet = networks.in_onnx_runtime(networks.resnet18_graph())
    results = [row for title in sets for row in rows(title, sets[title], encoders, resnet)]
    header = ["Images", "System", "ms a view", "Times as fast as ResNet-18"]
    publish("network_speed", "Speed against ResNet-18", table(header, results), METHOD)
