"""Pretrained networks, given the same bytes and all that Ommatid's recipes are given."""

import logging
import sys
from concurrent.futures import ProcessPoolExecutor
from multiprocessing import get_context
from types import ModuleType

import cv2
import numpy as np

from benchmarks.support import networks, protocols
from benchmarks.support.network_recipes import PEERS, peer_recipe, run_network
from benchmarks.support.report import race
from ommatid_host.training.learning import train
from ommatid_node import words
from ommatid_node.encoder import Encoder
from ommatid_node.profile import Profile
from ommatid_node.sources.images import load_image
from ommatid_node.watching.foreground import cut_out
from ommatid_node.words.neural_network import SIDE, Network
from tests.support.pages import publish, table

COIL_TRAIN_VIEWS, COIL_TEST_VIEWS = 4, 12
KNOWN_SHARE = 0.7
SYSTEMS = ["default", "neural", *PEERS]
METHOD = f"""
Every system sends 64 B a view, and every answer comes from those bytes. Each network is run as a
recipe, through Ommatid's own training and recogniser, so it gets the same cutouts, collages, learnt
map, words, classifier and confidence. The networks get as many copies of each photo as `neural`
does. None is fine-tuned.

- **Networks.** `timm/mobilenetv3_large_100.ra_in1k` and `timm/resnet18.a1_in1k` see {SIDE} px, and
  give each channel's mean and deviation at strides 8, 16 and 32. `facebook/dinov2-small` sees
  {networks.DINO_SIDE} px, and gives its class token and the same statistics of its patch tokens.
  The crop and the map's settings were chosen with MobileNetV3, on splits of the training photos.
- **Right** is the likeliest object, for one view and for three random views of an object.
- **Named** and **refused** are for one view, from a model of a random {KNOWN_SHARE:.0%} of the
  objects: known objects answered rightly and not as unknown, and the others answered as unknown.
- **Sets.** Vegetables and cartons have their own train and test folders. DreamBooth trains on each
  subject's first three photos and tests on the other 68, so its figures are good to about 5 points,
  and few subjects have three test views. COIL-100 is sampled, with {COIL_TRAIN_VIEWS} random views
  of each object to train on and {COIL_TEST_VIEWS} to test, which is harder than the ten training
  views of [Recognition](accuracy.md). Each figure is from one split.
- **Time** is from a carton's working image to the payload, on one thread, with MobileNetV3 in
  OpenCV, ResNet-18 in ONNX Runtime and DINOv2 in PyTorch.

The first run takes about 20 minutes, and keeps the networks' features in `~/.cache/ommatid`.
"""


def coil():
    split = protocols.coil(0)
    rng = np.random.default_rng(0)
    test = protocols.sample(split.test, COIL_TEST_VIEWS, rng)
    return protocols.Split(protocols.sample(split.train, COIL_TRAIN_VIEWS, rng), test)


SETS = {
    "Cartons": protocols.cartons,
    "Vegetables": protocols.vegetables,
    "COIL-100": coil,
    "DreamBooth": protocols.dreambooth,
}


def prepare(remember=True):
    """Make the peers recipes of this process, and put the cache before every network."""
    cv2.setNumThreads(1)
    logging.disable(logging.WARNING)
    peers = {
        name: networks.cached(name, features) if remember else features
        for name, features in PEERS.items()
    }
    module = sys.modules[f"{words.__name__}.peers"] = ModuleType("peers")
    for number, (name, features) in enumerate(peers.items()):
        setattr(module, f"Peer{number}", peer_recipe(features))
        words.STORED_RECIPES[name] = f"peers:Peer{number}"
    mobilenet = peers["MobileNetV3-Large"]
    Network.pool = (lambda _, picture: mobilenet(picture)) if remember else run_network


def accuracy(title, system):
    """Return a row's shares, and the profile of all the set's objects."""
    prepare()
    split = SETS[title]()
    model = train(split.train, system)
    whole = protocols.score(model, split.test, lambda picture: picture)
    order = np.random.default_rng(0).permutation(list(split.train)).tolist()
    known = {name: split.train[name] for name in order[: round(KNOWN_SHARE * len(order))]}
    part = protocols.score(train(known, system), split.test, lambda picture: picture)
    return [whole.one_view, whole.three_views, part.named, part.refused], model.profile.to_bytes()


def milliseconds(profiles):
    prepare(remember=False)
    cutout = cut_out(load_image(next(iter(protocols.cartons().test.values()))[0]))
    runners = {}
    for system, profile in profiles.items():
        encoder = Encoder(Profile.from_bytes(profile), 1)
        image = encoder.vocabulary.working_image(cutout)
        runners[system] = lambda e=encoder, image=image: e.encode_working_image(image)
    return {system: 1e3 * seconds for system, seconds in race(runners, rounds=20).items()}


if __name__ == "__main__":
    trials = [(title, system) for title in SETS for system in SYSTEMS]
    with ProcessPoolExecutor(2, get_context("spawn")) as pool:
        results, profiles = zip(*pool.map(accuracy, *zip(*trials, strict=True)), strict=True)
    times = milliseconds(dict(zip(SYSTEMS, profiles, strict=False)))
    rows = [
        [title, system if system in PEERS else f"`{system}`"]
        + [f"{100 * share:.1f}" for share in shares]
        + [f"{times[system]:.2g}"]
        for (title, system), shares in zip(trials, results, strict=True)
    ]
    header = ["Images", "System", "% right, one view", "% right, three", "% named", "% refused"]
    publish("embedding", "Against pretrained networks", table([*header, "ms a view"], rows), METHOD)
