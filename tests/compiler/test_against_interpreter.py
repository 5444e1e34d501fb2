import pytest

from runtime import EagerRun, Run, compile_graph
from tests.support.documents import read
from tests.support.modes import finished
from tests.support.random_programs import RandomProgram, interpret


@pytest.mark.parametrize("seed", range(60))
def test_variables_calls_and_pinned_streams_mean_what_they_do_one_by_one(seed):
    program = RandomProgram(seed, dynamic=bool(seed % 2))
    graph, inputs = read(program.document), {"x": program.vector()}
    options = {"dynamic": ["n"] * (seed % 2), "sink_size": program.rng.randint(1, 2)}
    expected = interpret(graph, inputs["x"], options["sink_size"])
    sink = compile_graph(graph, inputs=inputs, streams=program.rng.randint(1, 4), **options)
    for run in (
        Run(sink, inputs),
        Run(sink, inputs, seed=seed),
        EagerRun(graph, inputs, **options),
    ):
        assert {name: value.tolist() for name, value in finished(run).items()} == expected
