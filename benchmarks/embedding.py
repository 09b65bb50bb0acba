"""A neural embedding, squeezed into the same bytes."""

import time
from functools import partial

import cv2
import numpy as np
import torch
from huggingface_hub import hf_hub_download
from safetensors.torch import load_file
from sklearn.kernel_ridge import KernelRidge
from sklearn.preprocessing import normalize
from torch.nn import functional

from benchmarks.support import protocols
from benchmarks.support.report import race
from ommatid_host.training.learning import train
from ommatid_node.encoder import Encoder
from ommatid_node.sources.images import load_image
from ommatid_node.watching.foreground import cut_out
from tests.support.pages import publish, table

NETWORK = "resnet18.a1_in1k"
TEST_VIEWS = 20
METHOD = f"""
The network is timm's `{NETWORK}`, pretrained on ImageNet and not fine-tuned. It sees COIL at
128 px and cartons at 224 px. Its 512 values are centred and normalised. For 64 bytes, they are
projected to 256 by a Gaussian matrix and rounded to 2 bits. The classifier is kernel ridge
regression with a quadratic kernel. The network gets whole photos and no copies of them, whereas
Ommatid crops and trains on copies too; both would help the network as well.

Both get the same views: one COIL split with {TEST_VIEWS} test views an object, and the cartons'
test folder. Times are for one thread, from a decoded picture to the payload or the embedding; the
network runs in batches of 32. [Recognition](accuracy.md) has Ommatid's figures on all test views.
"""


def resnet18(weights, images):
    """The layers up to the average pool. timm would need a torchvision that matches torch."""

    def layer(x, convolution, norm, stride=1):
        kernel = weights[f"{convolution}.weight"]
        x = functional.conv2d(x, kernel, stride=stride, padding=kernel.shape[-1] // 2)
        parts = "running_mean", "running_var", "weight", "bias"
        return functional.batch_norm(x, *(weights[f"{norm}.{part}"] for part in parts))

    x = functional.max_pool2d(layer(images, "conv1", "bn1", 2).relu(), 3, 2, 1)
    for block in (f"layer{stage}.{place}" for stage in range(1, 5) for place in range(2)):
        halves = f"{block}.downsample.0.weight" in weights
        inner = layer(x, f"{block}.conv1", f"{block}.bn1", 1 + halves).relu()
        if halves:
            x = layer(x, f"{block}.downsample.0", f"{block}.downsample.1", 2)
        x = (x + layer(inner, f"{block}.conv2", f"{block}.bn2")).relu()
    return x.mean((2, 3))


def embed(network, photos, side):
    """Return the embeddings, their objects' numbers, and the seconds for each."""
    paths = [path for group in photos.values() for path in group]
    mean, spread = np.float32([[0.485, 0.456, 0.406], [0.229, 0.224, 0.225]])  # ImageNet's
    batches, seconds = [], 0
    for first in range(0, len(paths), 32):
        pictures = [load_image(path) for path in paths[first : first + 32]]
        start = time.perf_counter()
        small = [cv2.resize(each, (side, side), interpolation=cv2.INTER_AREA) for each in pictures]
        inputs = (np.stack(small)[..., ::-1] / np.float32(255) - mean) / spread
        with torch.inference_mode():
            batches.append(network(torch.from_numpy(inputs).permute(0, 3, 1, 2)).numpy())
        seconds += time.perf_counter() - start
    labels = np.repeat(np.arange(len(photos)), [len(group) for group in photos.values()])
    return np.concatenate(batches), labels, seconds / len(paths)


def accuracies(known, labels, shown, truths):
    ridge = KernelRidge(alpha=0.1, kernel="poly", degree=2, gamma=1, coef0=0.5)
    scores = ridge.fit(normalize(known), np.eye(labels.max() + 1)[labels]).predict(normalize(shown))
    fused = scores[protocols.triples(truths, np.random.default_rng(0))].sum(1)
    return [f"{np.mean(each.argmax(1) == truths):.1%}" for each in (scores, fused)]


def ommatid_row(split):
    model = train(split.train)
    score = protocols.score(model, split.test, lambda picture: picture)
    encoder = Encoder(model.profile, 1)
    pictures = [load_image(paths[0]) for paths in split.test.values()]
    seconds = race({"": lambda: [encoder.encode(cut_out(each)) for each in pictures]})[""]
    shares = f"{score.one_view:.1%}", f"{score.three_views:.1%}"
    return ["Ommatid", 64, *shares, f"{seconds / len(pictures) * 1e3:.2f}"]


def rows(network, split, side):
    known, labels, _ = embed(network, split.train, side)
    shown, truths, seconds = embed(network, split.test, side)
    known, shown = (normalize(each - known.mean(0)) for each in (known, shown))
    matrix = np.random.default_rng(0).standard_normal((known.shape[1], 256))
    levels = np.array([-1.51, -0.453, 0.453, 1.51])  # the best four for a Gaussian
    coded = [levels[np.digitize(each @ matrix, [-0.982, 0, 0.982])] for each in (known, shown)]
    milliseconds = f"{seconds * 1e3:.1f}"
    return [
        ommatid_row(split),
        ["ResNet-18", 64, *accuracies(coded[0], labels, coded[1], truths), milliseconds],
        ["ResNet-18", "2,048", *accuracies(known, labels, shown, truths), milliseconds],
    ]


if __name__ == "__main__":
    torch.set_num_threads(1)
    resnet = partial(resnet18, load_file(hf_hub_download(f"timm/{NETWORK}", "model.safetensors")))
    coil = protocols.coil(0)
    coil = coil._replace(test=protocols.sample(coil.test, TEST_VIEWS, np.random.default_rng(0)))
    sets = {"COIL-100": (coil, 128), "Cartons": (protocols.cartons(), 224)}
    results = [[title, *row] for title in sets for row in rows(resnet, *sets[title])]
    header = ["Images", "Method", "Bytes", "One view", "Three views", "ms a view"]
    publish("embedding", "Against a neural embedding", table(header, results), METHOD)
