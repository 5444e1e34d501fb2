from runtime.graph.types import ValueType, dtype_named
from runtime.sink.info import KernelTaskInfo
from runtime.sink.layout import padded_size
from runtime.sink.sink import Sink
from runtime.sink.tensor import Tensor
from runtime.views.plan import plan_figures


def test_the_bounds_of_a_diamond_on_one_stream():
    def task(op, inputs, output, cost):
        return KernelTaskInfo(
            stream=0, op=op, inputs=tuple(inputs), outputs=(output,), cost_us=cost
        )

    vector, slot = ValueType(dtype_named("float32"), (4,)), padded_size(16)
    tensors = {name: Tensor(type=vector, offset=n * slot) for n, name in enumerate("abcd")}
    tasks = (
        task("Neg", "x", "a", 1.0),
        task("Exp", "a", "b", 10.0),
        task("Abs", "a", "c", 7.0),
        task("Add", "bc", "d", 2.0),
    )
    tensors["x"] = Tensor(type=vector)
    figures = plan_figures(Sink(tensors=tensors, tasks=tasks, inputs=("x",), outputs=("d",)))
    assert (figures.time_us, figures.work_us, figures.critical_path_us) == (20, 20, 13)
    assert [best.time_us for best in figures.best_times] == [20, 13, 13, 13, 13]
    assert (figures.planned_bytes, figures.live_bytes) == (4 * slot, 3 * slot)
