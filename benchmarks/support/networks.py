"""Pretrained networks as peers, and a cache of their features, which take long to compute."""

import hashlib
import sqlite3
import threading
from functools import cache
from pathlib import Path

import cv2
import numpy as np
from huggingface_hub import hf_hub_download
from safetensors.numpy import load_file

from ommatid_host.training.graphs import INPUT, Graph
from ommatid_node.words.neural_network import SIDE, channel_statistics, network_input

CACHE = Path.home() / ".cache/ommatid/network-features.sqlite"
DINO_SIDE = 140  # ten patches


def resnet18_graph() -> bytes:
    """timm's `resnet18.a1_in1k` without its head, with its maps at strides 8, 16 and 32."""
    graph = Graph(load_file(hf_hub_download("timm/resnet18.a1_in1k", "model.safetensors")))
    x = graph.apply("Relu", graph.convolve(INPUT, "conv1", "bn1", stride=2))
    x = graph.apply("MaxPool", x, kernel_shape=[3, 3], strides=[2, 2], pads=[1] * 4)
    stages = []
    for stage in range(1, 5):
        for block in (f"layer{stage}.0", f"layer{stage}.1"):
            halves = f"{block}.downsample.0.weight" in graph.weights
            y = graph.apply("Relu", graph.convolve(x, f"{block}.conv1", f"{block}.bn1", 1 + halves))
            y = graph.convolve(y, f"{block}.conv2", f"{block}.bn2")
            if halves:
                x = graph.convolve(x, f"{block}.downsample.0", f"{block}.downsample.1", stride=2)
            x = graph.apply("Relu", graph.apply("Add", y, x))
        stages.append(x)
    return graph.to_bytes(SIDE, stages[1:])


def in_onnx_runtime(graph: bytes):
    """Return a function from a network's input to its feature maps, on one thread."""
    import onnxruntime

    options = onnxruntime.SessionOptions()
    options.intra_op_num_threads = 1
    session = onnxruntime.InferenceSession(graph, options)
    return lambda values: session.run(None, {INPUT: values})


@cache
def _resnet18():
    return in_onnx_runtime(resnet18_graph())


def resnet18(picture: np.ndarray) -> np.ndarray:
    return channel_statistics(_resnet18()(network_input(picture)))


@cache
def _dinov2():
    import torch
    from transformers import Dinov2Model

    torch.set_num_threads(1)
    model = Dinov2Model.from_pretrained("facebook/dinov2-small").eval()
    # It would resample its position embeddings for every picture.
    positions = model.embeddings.interpolate_pos_encoding(
        torch.zeros(1, 101, 384), *[DINO_SIDE] * 2
    )
    model.embeddings.interpolate_pos_encoding = lambda *_: positions
    run = torch.inference_mode()(lambda values: model(torch.from_numpy(values)))
    return lambda values: run(values).last_hidden_state.numpy()


def dinov2(picture: np.ndarray) -> np.ndarray:
    """The class token, and the statistics of the patch tokens."""
    small = cv2.resize(picture, (DINO_SIDE, DINO_SIDE), interpolation=cv2.INTER_AREA)
    tokens = _dinov2()(network_input(small))
    return np.concatenate([tokens[0, 0], channel_statistics([tokens[:, 1:].transpose(0, 2, 1)])])


def cached(name: str, features):
    """Return `features`, remembered on disk under `name` and each picture's content."""
    CACHE.parent.mkdir(parents=True, exist_ok=True)
    store = sqlite3.connect(CACHE, timeout=60, isolation_level=None, check_same_thread=False)
    store.executescript(
        "PRAGMA journal_mode = WAL; PRAGMA synchronous = OFF;"
        "CREATE TABLE IF NOT EXISTS features (key BLOB PRIMARY KEY, value BLOB)"
    )
    lock = threading.Lock()

    def remembered(picture: np.ndarray) -> np.ndarray:
        key = hashlib.sha256(name.encode() + picture[..., :3].tobytes()).digest()
        with lock:
            row = store.execute("SELECT value FROM features WHERE key = ?", [key]).fetchone()
            if not row:
                row = [features(picture).astype(np.float32).tobytes()]
                store.execute("INSERT OR IGNORE INTO features VALUES (?, ?)", [key, *row])
        return np.frombuffer(row[0], np.float32)

    return remembered
