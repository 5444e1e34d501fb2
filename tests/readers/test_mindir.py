import numpy as np
import pytest

from runtime import EagerRun, InputError, Run, check, compile_graph, read_model
from tests.support.documents import DATA, read_bytes

CASES = sorted(path for path in (DATA / "mindir").iterdir() if path.is_dir())


def arrays(folder, role):
    return [dict(np.load(path)) for path in sorted(folder.glob(f"{role}_*.npz"))]


def assert_executions_match(run, folder):
    """One load, then each execution in turn: some cases update their parameters."""
    for number, (inputs, expected) in enumerate(
        zip(arrays(folder, "inputs"), arrays(folder, "outputs"), strict=True)
    ):
        if number:
            run.restart(inputs)
        run.resume(max_steps=100_000)
        assert run.status == "finished", run.failure
        outputs = run.outputs()
        assert list(outputs) == list(expected)
        for name, value in expected.items():
            tolerance = 2e-3 if value.dtype == np.float16 else 1e-4
            np.testing.assert_allclose(
                outputs[name], value, tolerance, tolerance, strict=True, err_msg=f"{number}, {name}"
            )


@pytest.mark.parametrize("folder", CASES, ids=lambda path: path.name)
def test_a_model_gives_mindspores_outputs_and_checks_clean(folder):
    graph, inputs = read_model(folder / "model.mindir"), arrays(folder, "inputs")
    for streams, seed in ((1, 0), (3, 1), (4, 2)):
        sink = compile_graph(graph, inputs=inputs, streams=streams)
        assert_executions_match(Run(sink, inputs[0], seed=seed), folder)
        assert sink.notices == ()
    assert_executions_match(EagerRun(graph, inputs), folder)
    assert [finding for given in inputs for finding in check(sink, given).findings] == []


def test_a_long_loop_takes_constant_memory_and_tasks_carry_scope_names():
    folder = DATA / "mindir" / "while_loop"
    sink, inputs = compile_graph(read_model(folder / "model.mindir")), arrays(folder, "inputs")[0]
    usages = []
    for trips in (3, 3000):
        run = Run(sink, inputs | {"1": np.int32(trips)})
        run.resume()
        usages.append((run.status, run.state().usage.pool_peak_bytes))
    assert usages[0] == usages[1]
    assert run.position > 3000
    assert any(task.name.startswith("Default/") and "MatMul-op" in task.name for task in sink.tasks)


def test_an_unknown_primitive_is_listed_and_stops_the_run_but_not_the_check():
    content = (
        (DATA / "mindir" / "mlp" / "model.mindir").read_bytes().replace(b"BiasAdd", b"BiasOdd")
    )
    sink = compile_graph(read_bytes(content))
    assert "mindspore.BiasOdd (" in sink.notices[0]
    assert check(sink).verdict == "proved"
    run = Run(sink)
    run.resume()
    assert run.failure.op == "mindspore.BiasOdd"


def test_a_file_that_is_cut_short_or_lacks_its_weights_says_so():
    with pytest.raises(InputError, match="cut short"):
        read_bytes((DATA / "mindir" / "mlp" / "model.mindir").read_bytes()[:5000])
    with pytest.raises(InputError, match="model_variables/data_0"):
        read_bytes((DATA / "mindir" / "mlp_external" / "model.mindir").read_bytes())
