"""What users of the last release rely on. Runs repeat exactly; names may be added, and never go.

Only the public API is used, so that internal modules can move. To pin a new release, run this
file as a script with that release first on PYTHONPATH. It rewrites `data/release/`.
"""

import hashlib
import inspect
import io
import json
import re
import sys
from contextlib import redirect_stdout
from importlib.metadata import entry_points
from pathlib import Path
from unittest.mock import patch

import numpy as np
import pytest

import runtime
from app.main import app
from runtime import onnx_backend

PINS = Path(__file__).parent / "data" / "release"
EXAMPLES = Path(__file__).parents[1] / "examples"
SEEDS = (0, 1, 2, 12345)
MOST_STEPS = 2000
MOST_ITERATIONS = 8

# The members that docs/python.md names.
RUN_MEMBERS = (
    "position status failure notices step seek resume state tensor tensor_state outputs restart "
    "close __enter__"
)
MEMBERS = {
    "Graph": "name inputs outputs",
    "Sink": "name inputs outputs counts notices tasks",
    "Run": RUN_MEMBERS,
    "EagerRun": RUN_MEMBERS,
    "TaskGenerator": "gen_tasks get_task_debug_info dump_task_info",
    "InputError": "place problem cure",
    "onnx_backend": "prepare run_model supports_device",
}


def pinned(name):
    return json.loads((PINS / f"{name}.json").read_text("utf-8"))


def read_inputs(name):
    if name is None:
        return None
    path = EXAMPLES / name
    return dict(np.load(path)) if path.suffix == ".npz" else json.loads(path.read_text("utf-8"))


def outcome(run):
    """The status, the steps, the simulated end time, and a digest of the order of the tasks."""
    order = []
    with run:
        while run.status == "paused" and len(order) < MOST_STEPS:
            run.step()
            order.append(run.state().last_task)
        digest = hashlib.sha256(json.dumps(order).encode()).hexdigest()[:12]
        return f"{run.status} at step {run.position}, {run.state().time_us:.6f} us, order {digest}"


def outcomes(recipe):
    model, inputs = runtime.read_model(EXAMPLES / recipe["file"]), read_inputs(recipe.get("inputs"))
    found = {}
    if isinstance(model, runtime.Graph):
        options = {key: recipe[key] for key in ("streams", "sink_size") if key in recipe}
        eager_run = runtime.EagerRun(model, inputs, sink_size=recipe.get("sink_size", 1))
        found["eager"] = outcome(eager_run)
        model = runtime.compile_graph(model, inputs=inputs, **options)
    return found | {f"seed {s}": outcome(runtime.Run(model, inputs, seed=s)) for s in SEEDS}


def rest_names():
    """Each operation's id, parameters and fields. Schemas' own names are no part of the JSON."""
    document = app.openapi()

    def fields(schema, prefix):
        if "$ref" in schema:
            schema = document["components"]["schemas"][schema["$ref"].rpartition("/")[2]]
        for inner in *schema.get("anyOf", ()), *filter(None, [schema.get("items")]):
            yield from fields(inner, prefix)
        for name, inner in schema.get("properties", {}).items():
            yield f"{prefix}.{name}"
            yield from fields(inner, f"{prefix}.{name}")

    def names(operation):
        yield f"id:{operation['operationId']}"
        yield from (f"{p['in']}:{p['name']}" for p in operation.get("parameters", ()))
        bodies = {"body": operation.get("requestBody", {}), **operation["responses"]}
        for status, body in bodies.items():
            yield from [status] if body else []
            for content in body.get("content", {}).values():
                yield from fields(content.get("schema", {}), status)

    return {
        f"{method.upper()} {path}": set(names(operation))
        for path, operations in document["paths"].items()
        for method, operation in operations.items()
    }


def cli_names():
    [script] = entry_points(group="console_scripts", name="tasksink")

    def help_of(*command):
        argv = ["tasksink", *command, "--help"]
        with patch.object(sys, "argv", argv), redirect_stdout(io.StringIO()) as printed:
            script.load()()
        return printed.getvalue()

    def flags(text):
        lines = re.findall(r"^  (-[\w-]+(?:(?:,| /) -[\w-]+)*)", text, re.MULTILINE)
        return set(re.findall(r"-[\w-]+", " ".join(lines)))

    commands = re.findall(r"^  (\S+)", help_of().partition("Commands:")[2], re.MULTILINE)
    return {"tasksink": flags(help_of())} | {name: flags(help_of(name)) for name in commands}


def python_names():
    """Each name with its parameters. Those that can be given by position are numbered too."""

    def parameters(value):
        try:
            found = inspect.signature(value).parameters.values()
        except (TypeError, ValueError):  # It is no function, or has a built-in's constructor.
            return set()
        placed = {f"{n}:{p.name}" for n, p in enumerate(found) if p.kind == p.POSITIONAL_OR_KEYWORD}
        return placed | {p.name for p in found if p.kind == p.KEYWORD_ONLY}

    graph = runtime.read_model(EXAMPLES / "parallel_branches.json")
    sink = runtime.compile_graph(graph)
    with runtime.Run(sink) as run, runtime.EagerRun(graph) as eager_run:
        owners = {
            "Graph": graph,
            "Sink": sink,
            "Run": run,
            "EagerRun": eager_run,
            "TaskGenerator": runtime.TaskGenerator(),
            "InputError": runtime.InputError("The place", "the problem", "The cure."),
            "onnx_backend": onnx_backend,
        }
        members = {
            f"{owner}.{name}": parameters(getattr(owners[owner], name))
            for owner, names in MEMBERS.items()
            for name in names.split()
        }
    # Users get a graph or a sink from a function, and never build one.
    return members | {
        name: set() if name in ("Graph", "Sink") else parameters(getattr(runtime, name))
        for name in runtime.__all__
    }


SURFACES = {"rest": rest_names, "cli": cli_names, "python": python_names}


@pytest.mark.parametrize("example", pinned("runs"))
def test_an_example_runs_as_it_did(example):
    pin = pinned("runs")[example]
    assert outcomes(pin["recipe"]) == pin["outcomes"]


@pytest.mark.parametrize("surface", SURFACES)
def test_no_name_is_gone(surface):
    released, present = pinned(surface), SURFACES[surface]()
    assert released.keys() - present.keys() == set()
    gone = {owner: set(names.split()) - present[owner] for owner, names in released.items()}
    assert {owner: names for owner, names in gone.items() if names} == {}


def pin():
    runs = {}
    for example in json.loads((EXAMPLES / "index.json").read_text("utf-8")):
        if example["name"] == "hung_job":
            continue
        recipe = {key: example[key] for key in ("file", "inputs", "streams") if key in example}
        if "sink_size" in example:
            recipe["sink_size"] = min(example["sink_size"], MOST_ITERATIONS)
        runs[example["name"]] = {"recipe": recipe, "outcomes": outcomes(recipe)}
    pins = {
        surface: {owner: " ".join(sorted(names)) for owner, names in find().items()}
        for surface, find in SURFACES.items()
    }
    for name, content in {"runs": runs, **pins}.items():
        (PINS / f"{name}.json").write_text(json.dumps(content, indent=1) + "\n", "utf-8")


if __name__ == "__main__":
    pin()
