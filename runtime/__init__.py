"""Compile a graph into a task list, and run it on a simulated device.

The names here and `runtime.onnx_backend` are the public API. The subpackages may change.
"""

from importlib import import_module
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from runtime.analysis.checker import check
    from runtime.compiler.pipeline import compile_graph, plan_graph
    from runtime.compiler.task_generator import TaskGenerator
    from runtime.debug.execution import StaleTensorWarning
    from runtime.debug.run import Run
    from runtime.eager.run import EagerRun
    from runtime.errors import InputError
    from runtime.formats.model import read_model
    from runtime.formats.sink_json import write_sink
    from runtime.graph.model import Graph
    from runtime.tasks.sink import Sink

# Imported on first use, so that running a sink does not load the compiler.
_HOMES = {
    "EagerRun": "eager.run",
    "Graph": "graph.model",
    "InputError": "errors",
    "Run": "debug.run",
    "Sink": "tasks.sink",
    "StaleTensorWarning": "debug.execution",
    "TaskGenerator": "compiler.task_generator",
    "check": "analysis.checker",
    "compile_graph": "compiler.pipeline",
    "plan_graph": "compiler.pipeline",
    "read_model": "formats.model",
    "write_sink": "formats.sink_json",
}

__all__ = [
    "EagerRun",
    "Graph",
    "InputError",
    "Run",
    "Sink",
    "StaleTensorWarning",
    "TaskGenerator",
    "check",
    "compile_graph",
    "plan_graph",
    "read_model",
    "write_sink",
]


def __getattr__(name: str) -> Any:
    if name not in _HOMES:
        raise AttributeError(f"module 'runtime' has no attribute {name!r}")
    return getattr(import_module(f"runtime.{_HOMES[name]}"), name)
