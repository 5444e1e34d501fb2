"""Clocks that share their arrays agree with plain ones."""

import random

import numpy as np

from runtime.checker.engine.clocks import Clocks


def test_joins_give_the_elementwise_maximum():
    rng, lanes = random.Random(0), 90
    clocks = Clocks(lanes)
    made = [(clocks.zero, np.zeros(lanes, int))]
    for step in range(1, 1500):
        first, *others = rng.choices(made[-40:], k=rng.randint(1, 3))
        steps = {rng.randrange(lanes): rng.randint(1, step) for _ in range(rng.randrange(3))}
        plain = np.max([dense for _, dense in (first, *others)], axis=0)
        np.maximum.at(plain, list(steps), list(steps.values()))
        clock = clocks.join(first[0], [other for other, _ in others], steps)
        made.append((clock, plain))
    for clock, plain in made:
        assert clock.dense().tolist() == plain.tolist() == list(map(clock.at, range(lanes)))
    assert len({id(clock.base) for clock, _ in made}) > 10
