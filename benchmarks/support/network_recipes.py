"""Each pretrained network as a recipe, with our crops, copies, map and words."""

from functools import cache

import numpy as np

from benchmarks.support import networks
from ommatid_host.training.network import fetch_network
from ommatid_node.words import atoms
from ommatid_node.words.neural import FeatureMap, NeuralVocabulary
from ommatid_node.words.neural_network import Network, network_picture
from ommatid_node.words.pooled import SpeltVocabulary

run_network = Network.pool  # as it is before any cache takes its place


@cache
def _mobilenet():
    return Network.from_onnx(fetch_network())


def mobilenet(picture):
    """The very network of the `neural` recipe, without SURF-lite."""
    return run_network(_mobilenet(), picture)


PEERS = {
    "MobileNetV3-Large": mobilenet,
    "ResNet-18": networks.resnet18,
    "DINOv2-Small": networks.dinov2,
}


def peer_recipe(features):
    class Peer(SpeltVocabulary):
        copies, grey_copies = NeuralVocabulary.copies, NeuralVocabulary.grey_copies
        working_image = staticmethod(network_picture)

        def __init__(self, mapping):
            self.mapping = mapping

        def describe(self, image):
            is_grey = not np.ptp(image, axis=2).any()
            return atoms.to_int16(self.mapping(features(image)), is_grey)

        @classmethod
        def learn(cls, pictures):
            mapping, objects = FeatureMap.learn(pictures, features, cls.grey_copies)
            greys = np.arange(1 + cls.copies) > cls.copies - cls.grey_copies
            described = [
                [[*map(atoms.to_int16, views, greys)] for views in each] for each in objects
            ]
            return cls(mapping), described

        def stored(self):
            return {}, {"mean": self.mapping.mean, "matrix": self.mapping.matrix}

        @classmethod
        def from_stored(cls, fields, arrays):
            return cls(FeatureMap(arrays["mean"], arrays["matrix"]))

    return Peer
