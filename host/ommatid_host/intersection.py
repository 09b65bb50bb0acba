"""The paper's kernel: histogram intersection over every level of the vocabulary tree."""

import numpy as np
from scipy.sparse import csr_array, hstack

BRANCHES = 10
MAX_COUNT = 225  # of one node: the paper's extractor has that many patches


def intersection_features(leaves: csr_array) -> csr_array:
    """Return 0/1 rows whose dot products are Σ min(a, b) over all nodes below the root.

    Only leaves are sent, so the upper levels are rebuilt as their sums. A count of n becomes a run
    of n ones, as min(a, b) is the dot product of two such runs.
    """
    levels, span = [], 1
    while span < leaves.shape[1]:
        shape = leaves.shape[0], leaves.shape[1] // span
        nodes = csr_array((leaves.data, leaves.indices // span, leaves.indptr), shape, copy=True)
        nodes.sum_duplicates()
        levels.append(_runs_of_ones(nodes))
        span *= BRANCHES
    return csr_array(hstack(levels, format="csr"))


def _runs_of_ones(counts: csr_array) -> csr_array:
    runs = np.minimum(counts.data, MAX_COUNT).astype(np.int32)
    starts = np.concatenate([[0], runs.cumsum()])
    columns = np.repeat(counts.indices * MAX_COUNT - starts[:-1], runs) + np.arange(starts[-1])
    shape = counts.shape[0], counts.shape[1] * MAX_COUNT
    return csr_array((np.ones(len(columns), np.float32), columns, starts[counts.indptr]), shape)
