"""Compile a graph into a task list, and run it on a simulated device.

The names here and `runtime.onnx_backend` are the public API. The subpackages may change.
"""

from importlib import import_module
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from runtime.checker.checker import check
    from runtime.checker.why.ordering import why
    from runtime.compare.reference import compare_reference
    from runtime.compiler.back.task_generator import TaskGenerator
    from runtime.compiler.pipeline import compile_graph, plan_graph
    from runtime.dumps.buffers import write_buffers
    from runtime.dumps.sink_json import write_sink
    from runtime.eager.run import EagerRun
    from runtime.errors import InputError
    from runtime.graph.model import Graph
    from runtime.nan_trace.trace import trace_nan
    from runtime.ops.custom import register_operator
    from runtime.plan_report import compare_plans
    from runtime.readers.detect import read_model
    from runtime.readers.plan_csv import read_offsets
    from runtime.readers.sink_builder import SinkBuilder
    from runtime.run.execution import StaleTensorWarning
    from runtime.run.run import Run
    from runtime.run.state import Breakpoint
    from runtime.sink.jobs import Job
    from runtime.sink.sink import Sink

# Imported on first use, so that running a sink does not load the compiler.
_HOMES = {
    "Breakpoint": "run.state",
    "EagerRun": "eager.run",
    "Graph": "graph.model",
    "InputError": "errors",
    "Job": "sink.jobs",
    "Run": "run.run",
    "Sink": "sink.sink",
    "SinkBuilder": "readers.sink_builder",
    "StaleTensorWarning": "run.execution",
    "TaskGenerator": "compiler.back.task_generator",
    "check": "checker.checker",
    "compare_plans": "plan_report",
    "compare_reference": "compare.reference",
    "compile_graph": "compiler.pipeline",
    "plan_graph": "compiler.pipeline",
    "read_model": "readers.detect",
    "read_offsets": "readers.plan_csv",
    "register_operator": "ops.custom",
    "trace_nan": "nan_trace.trace",
    "why": "checker.why.ordering",
    "write_buffers": "dumps.buffers",
    "write_sink": "dumps.sink_json",
}

__all__ = [
    "Breakpoint",
    "EagerRun",
    "Graph",
    "InputError",
    "Job",
    "Run",
    "Sink",
    "SinkBuilder",
    "StaleTensorWarning",
    "TaskGenerator",
    "check",
    "compare_plans",
    "compare_reference",
    "compile_graph",
    "plan_graph",
    "read_model",
    "read_offsets",
    "register_operator",
    "trace_nan",
    "why",
    "write_buffers",
    "write_sink",
]


def __getattr__(name: str) -> Any:
    if name == "record":
        return import_module("runtime.record")
    if name not in _HOMES:
        raise AttributeError(f"module 'runtime' has no attribute {name!r}")
    return getattr(import_module(f"runtime.{_HOMES[name]}"), name)
