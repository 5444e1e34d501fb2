"""Random generators, seeded by the node and its launch count so that no schedule changes them."""

import zlib

import numpy as np


def generator_for(node_name: str, seed_attr: object, launch: int) -> "np.random.Generator":
    key = node_name if seed_attr is None else repr(seed_attr)
    return np.random.default_rng([zlib.crc32(key.encode(errors="replace")), launch])
