"""How compiling and checking grow with branches, and how soon an endless loop is told."""

from collections.abc import Iterator
from functools import partial

from benchmarks.peers.ratios import Ratio, processor_ms
from runtime import Graph, Sink, check, compile_graph
from tests.support.documents import read
from tests.support.onnx_text import graph_of, parsed
from tests.support.random_sinks import unknown_switches

_BRANCHES, _SWITCHES = 4000, 1000
_MISFIT = """
y{next} = If (flag) <
  then_branch = misfit () => (float[] rows{next}) {{ rows{next} = Reshape (y{last}, grid) }},
  else_branch = fit () => (float[] same{next}) {{ same{next} = Neg (y{last}) }}
>"""
_ENDLESS = """
spin (float[4] x) => (float[4] y) <int64 most = {9223372036854775807}, bool go = {1}> {
  y = Loop (most, go, x) <body = turn (int64 i, bool c, float[4] v) => (bool d, float[4] w) {
    w = Neg (v)
    d = Identity (c)
  }>
}"""


def _compile(graph: Graph, failures: int) -> None:
    if sum(task.op_type == "Fail" for task in compile_graph(graph).tasks) != failures:
        raise RuntimeError("A branch that does not fit has no Fail task.")


def _failing_branches_ms(count: int) -> float:
    """Each first branch needs six elements, and the input's open dimension gets one."""
    nodes = "".join(_MISFIT.format(last=k, next=k + 1) for k in range(count))
    head = f"g (float[n] y0, bool flag) => (float[n] y{count}) <int64[2] grid = {{2, 3}}>"
    return processor_ms(partial(_compile, graph_of(parsed(f"{head} {{{nodes}}}")), count))


def _unknown_switches_ms(count: int) -> float:
    return processor_ms(partial(_expect, read(unknown_switches(count)), "uninitialized_read"))


def _expect(sink: Sink, kind: str) -> None:
    if kind not in (finding.kind for finding in check(sink).findings):
        raise RuntimeError(f"The check finds no {kind}.")


def measure_control_flow() -> Iterator[Ratio]:
    for name, measure, count in (
        ("Compiling {:,} branches that fail", _failing_branches_ms, _BRANCHES),
        ("Checking {:,} switches on unknown values", _unknown_switches_ms, _SWITCHES),
    ):
        # The first only warms up.
        _, few, many = map(measure, (2, count // 10, count))
        yield Ratio(f"{name.format(count)}, against a tenth", many, few, "ms", 14)
    endless = compile_graph(graph_of(parsed(_ENDLESS)))
    told = processor_ms(partial(_expect, endless, "may_not_end"))
    yield Ratio("Checking an endless loop, against 2 s", told, 2000, "ms", 1)
