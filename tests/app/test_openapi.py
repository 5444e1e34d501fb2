"""Schemathesis makes requests from our OpenAPI document, and holds the answers to it.

FUZZ_CASES=200 makes a longer search of it.
"""

import os
import random

import pytest
import schemathesis
from hypothesis import HealthCheck, Phase, given, settings
from hypothesis.strategies import one_of
from schemathesis import GenerationMode
from schemathesis.checks import not_a_server_error
from schemathesis.specs.openapi import checks

from app.main import create_app
from tests.support import documents
from tests.support.rest import ASYNC, connect, sample
from tests.support.server import running_server

CASES = int(os.environ.get("FUZZ_CASES", "10"))
CHECKS = [
    not_a_server_error,
    checks.status_code_conformance,
    checks.content_type_conformance,
    checks.response_schema_conformance,
]
DOCUMENT = create_app().openapi()
OPERATIONS = {
    found.ok().label: found.ok()
    for found in schemathesis.openapi.from_dict(DOCUMENT).get_all_operations()
}
LOG = documents.EXAMPLES / "logs" / "kernel_fault.log"
# A race, a hang, a NaN, queues, dynamic shapes and an eager run.
EXAMPLES = ["missing_event", "wait_cycle", "first_nan", "training", "mask_select", "eager_views"]
# A capture, an ACL graph, flight-recorder dumps, and jobs that finish and hang.
EXAMPLES += ["prefetch", "acl_graph", "hung_job", "tensor_parallel", "crossed_groups"]


def test_every_operation_parameter_and_field_is_described():
    """A dataclass's field is described by a docstring below it, and others by `description=`."""
    parts = {
        f"{name}.{field}": part
        for name, schema in DOCUMENT["components"]["schemas"].items()
        for field, part in schema["properties"].items()
    }
    for operations in DOCUMENT["paths"].values():
        for operation in operations.values():
            name = operation["operationId"]
            parts[name] = operation
            parts |= {f"{name}({part['name']})": part for part in operation.get("parameters", ())}
    assert [name for name, part in parts.items() if not part.get("description")] == []


def stored_ids(api, example):
    """Values for parameters that lead past the first look-up, which random ones never do."""
    sink = api.example(example)
    mode = "eager" if example.startswith("eager") else "sink"
    run = api.start(sink if sink["is_runnable"] else api.example("collatz"), data={"mode": mode})
    job = api.ok("POST", f"/runs/{run['id']}/step", 202, json={"count": 3}, headers=ASYNC).json()
    ids = {"sink_id": sink["id"], "run_id": run["id"], "against": run["id"], "job_id": job["id"]}
    tasks = api.get(f"/sinks/{sink['id']}/tasks")["items"]
    name = next((tensor["name"] for task in tasks[::-1] for tensor in task["outputs"]), "none")
    return ids | {"name": name, "index": 0, "task": 1, "a": 0, "b": len(tasks) - 1, "event": 0}


def readable_file(api, label, ids):
    """Random bytes would stop at the reader, which `test_mutations` covers."""
    if "explanation" in label:
        return LOG.read_bytes()
    if "comparison" in label:
        return api.send("GET", f"/runs/{ids['run_id']}/dumps/tensors").content
    return sample("diamond")


@pytest.fixture(scope="module")
def client():
    with running_server() as server, connect(server) as api:
        yield api, [stored_ids(api, example) for example in EXAMPLES]


@pytest.mark.parametrize("label", OPERATIONS)
def test_the_answers_are_as_described(client, label):
    (api, stored), operation, rng = client, OPERATIONS[label], random.Random(label)

    @settings(
        max_examples=CASES,
        derandomize=True,
        database=None,
        deadline=None,
        phases=[Phase.generate],
        suppress_health_check=list(HealthCheck),
    )
    @given(one_of(operation.as_strategy(generation_mode=mode) for mode in GenerationMode))
    def ask(case):
        ids = stored_ids(api, "collatz") if case.method == "DELETE" else rng.choice(stored)
        if isinstance(case.body, dict) and "file" in case.body:
            ids = ids | {"file": [readable_file(api, label, ids)]}
        for part in case.path_parameters, case.query, case.body:
            for key in sorted(ids.keys() & part.keys()) if isinstance(part, dict) else ():
                if rng.random() < (0.95 if key.endswith("_id") else 0.7):
                    part[key] = ids[key]
        # A search for a seed takes as long as the default timeout.
        case.call_and_validate(base_url=str(api.http.base_url), checks=CHECKS, timeout=60)

    ask()
