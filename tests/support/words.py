"""Made-up profiles and words, for testing projection and recovery without pictures."""

from typing import NamedTuple

import numpy as np

from ommatid_node.words import recipe_named


class Settings(NamedTuple):
    word_count: int = 4096
    budget: int = 64
    recipe: str = "tree"
    seed: int = 1
    tag: int = 0xBEEF

    @property
    def vocabulary(self):
        return recipe_named(self.recipe)

    def projection(self, slot):
        return self.vocabulary.projection(self, slot)


def random_words(rng, count, word_count=4096):
    return rng.choice(word_count, count, replace=False).astype(np.int32)


def view_of(rng, pool, count, novel, word_count=4096):
    """`count` words, of which all but `novel` come from an object's `pool`."""
    others = np.setdiff1d(np.arange(word_count), pool)
    known, new = rng.choice(pool, count - novel, replace=False), rng.permutation(others)[:novel]
    return rng.permutation(np.concatenate([known, new])).astype(np.int32)
