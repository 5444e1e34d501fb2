"""Runs a test on a graph both as a sink and op by op."""

import pytest

from runtime import EagerRun, Run, compile_graph


def sink_run(graph, inputs=None, **options):
    return Run(compile_graph(graph, inputs=inputs, **options), inputs)


# Gives the test `start`, which takes a graph, its inputs and the compiler's options.
in_both_modes = pytest.mark.parametrize("start", [sink_run, EagerRun], ids=["sink", "eager"])


def finished(run):
    run.resume()
    assert run.status == "finished", run.failure
    return run.outputs()
