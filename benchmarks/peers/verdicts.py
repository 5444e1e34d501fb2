"""How far the checker gets where one schedule does not stand for all."""

from collections.abc import Iterator
from functools import partial

from benchmarks.peers.checking import prove
from benchmarks.peers.ratios import Ratio, processor_ms
from runtime import check
from tests.support import random_sinks
from tests.support.documents import read
from tests.support.locked_sinks import locked

_SINKS = 1000


def measure_verdicts() -> Iterator[Ratio]:
    for streams, passes in (4, 10), (2, 100):
        proved = processor_ms(partial(prove, read(locked(streams, passes, outputs="count"))))
        name = f"Proving a lock of {streams} streams and {passes} passes, against 4 s"
        yield Ratio(name, proved, 4000, "ms", 1)
    for family in random_sinks.synchronising, random_sinks.balanced:
        made = map(family, range(_SINKS))
        verdicts = [check(read(document), inputs).verdict for document, inputs in made]
        name = f"Inconclusive among `{family.__name__}` sinks"
        yield Ratio(name, verdicts.count("inconclusive"), _SINKS, "sinks", 0.005)
