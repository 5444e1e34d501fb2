import io

import numpy as np
import pytest

from tests.support.rest import ASYNC, DATA, problem_in, sample, stored

MODEL = (DATA / "onnx" / "branches_cnn" / "model.onnx").read_bytes()
DIAMOND = sample("diamond")


def npz(**arrays):
    file = io.BytesIO()
    np.savez(file, **arrays)
    return file.getvalue()


BAD_UPLOADS = {
    "empty": ({"files": {"file": ("nothing.onnx", b"")}}, "nothing.onnx"),
    "cut off": ({"files": {"file": ("half.onnx", MODEL[:999])}}, "half.onnx"),
    "unknown op": ({"files": {"file": DIAMOND.replace(b"Relu", b"Rellu")}}, "Rellu"),
    "junk inputs": ({"files": {"file": MODEL, "inputs": ("in.npz", b"\xffjunk")}}, "in.npz"),
    "wrong shape": ({"files": {"file": MODEL, "inputs": npz(**{"0": [1.0]})}}, "Input"),
    "inputs of another sink": ({"files": {"file": DIAMOND, "inputs": npz(ghost=1)}}, "ghost"),
    "no file": ({"data": {"streams": 2}}, "'file'"),
    "text for a file": ({"data": {"file": "model.onnx"}}, "not a file"),
    "same name twice": ({"files": [("file", ("a", MODEL)), ("file", ("a", MODEL))]}, "two"),
    "no streams": ({"files": {"file": MODEL}, "data": {"streams": 0}}, "'streams'"),
    "misspelt field": ({"files": {"file": MODEL}, "data": {"stream": 2}}, "mean 'streams'"),
    "dims": ({"files": {"file": MODEL}, "data": {"dims": "batch:2"}}, "batch:2"),
    "sink size": ({"files": {"file": MODEL}, "data": {"sink_size": 0}}, "'sink_size'"),
    "dump": ({"files": {"file": MODEL}, "data": {"dump": "Ghost*"}}, "'Ghost*'"),
}


@pytest.mark.parametrize(("options", "named"), BAD_UPLOADS.values(), ids=BAD_UPLOADS)
def test_a_bad_upload_is_explained_and_leaves_nothing(api, rest_server, options, named):
    before = stored(rest_server.data_dir)
    problem = problem_in(api.send("POST", "/sinks", **options), 422)
    assert named in problem["detail"]
    assert rest_server.data_dir.name not in problem["detail"]
    assert stored(rest_server.data_dir) == before


def test_too_many_loose_files_are_to_be_zipped(api):
    files = [("file", (f"weight_{number}", b"0")) for number in range(4097)]
    problem = problem_in(api.send("POST", "/sinks", files=files), 400)
    assert problem["problem"] == "it has more than 4,096 files"
    assert "zip" in problem["cure"]
    problem_in(api.send("POST", "/sinks", files=files[:1001]), 422)


def test_a_failed_job_holds_the_same_problem(api):
    files = {"file": b"neither ONNX nor JSON"}
    job = api.ok("POST", "/sinks", 202, files=files, headers=ASYNC).json()
    job = api.get(f"/jobs/{job['id']}", wait=30)
    assert (job["status"], job["result"]) == ("failed", None)
    assert job["problem"] == problem_in(api.send("POST", "/sinks", files=files), 422)


JSON = {"Content-Type": "application/json"}
BAD_CALLS = [
    ("POST", "{sink}/runs", {"files": {"inputs": npz(ghost=1)}}, 422, "ghost"),
    ("POST", "{sink}/runs", {"data": {"seed": 2**64}}, 422, "'seed'"),
    ("POST", "{sink}/runs", {"json": {"seed": 1}}, 415, "not a form"),
    ("POST", "{sink}/runs", {"headers": {"Content-Type": "multipart/form-data"}}, 400, "boundary"),
    ("POST", "{sink}/runs", {"data": {"mode": "lazy"}}, 422, "'mode'"),
    ("POST", "{sink}/runs", {"data": {"mode": "eager"}}, 422, "task list"),
    ("POST", "{sink}/runs", {"data": {"mode": "eager", "seed": 1}}, 422, "'seed'"),
    ("POST", "{sink}/runs", {"data": {"host_interval_us": "nan"}}, 422, "'host_interval_us'"),
    ("POST", "{sink}/comparison", {}, 422, "task list"),
    ("GET", "{run}/launches", {}, 422, "mode=eager"),
    ("GET", "{run}/dynamic-kernels/0", {}, 404, "Dynamic kernel '0'"),
    ("GET", "{run}/values?name=yy", {}, 422, "'yy'"),
    ("GET", "{run}/dumps/tensors?dump=Ghost*", {}, 422, "'Ghost*'"),
    ("GET", "{run}/dumps/failure", {}, 422, "has not failed"),
    ("POST", "{run}/step", {"json": {"count": "many"}}, 422, "'count'"),
    ("POST", "{run}/step", {"json": {"count": 10**30}}, 422, "'count'"),
    ("POST", "{run}/step", {"json": {"cuont": 2}}, 422, "mean 'count'"),
    ("PUT", "{run}/breakpoints", {"json": {"items": [{"kind": "x"}]}}, 422, "'items[0].kind'"),
    (
        "PUT",
        "{run}/breakpoints",
        {"json": {"items": [{"kind": "task", "target": 0.5}]}},
        422,
        "'items[0].target'",
    ),
    ("POST", "{sink}/search", {"json": {"text": "x" * 2**24}}, 413, "TASKSINK_MAX_JSON_BYTES"),
    ("POST", "{run}/step", {"content": b'{"\\ud800": 2}', "headers": JSON}, 422, ""),
    ("POST", "{run}/step", {"content": b"{", "headers": JSON}, 422, "not JSON"),
    ("POST", "{run}/step", {"data": {"count": 2}}, 422, "application/json"),
    ("POST", "{run}/step?count=-3", {}, 422, "Query parameter 'count'"),
    ("GET", "/sinks?limt=1", {}, 422, "mean 'limit'"),
    ("POST", "{sink}/edits", {"json": {"text": '{"version": 2}'}}, 422, "Upgrade"),
    ("POST", "{run}/seek", {"json": {"step": -1}}, 422, "'step'"),
    ("GET", "{run}/tensor.npy?name=yy", {}, 422, "'yy'"),
    ("GET", "{run}/tensor.npy", {}, 422, "'name'"),
    ("GET", "{run}/dumps/traces", {}, 404, "mean 'trace'"),
    ("GET", "{sink}/tasks?limit=10001", {}, 422, "10,000"),
    ("GET", "{sink}/tasks/8", {}, 404, "8 tasks"),
    ("GET", "{sink}/tasks/-1", {}, 404, "8 tasks"),
    ("GET", "/sinks/none", {}, 404, "Sink 'none'"),
    ("GET", "/runs/none", {}, 404, "Run 'none'"),
    ("GET", "/jobs/none", {}, 404, "Job 'none'"),
    ("GET", "/nowhere", {}, 404, "/nowhere"),
    ("PUT", "{run}", {}, 405, "PUT"),
]


@pytest.mark.parametrize(("method", "path", "options", "status", "named"), BAD_CALLS)
def test_a_bad_call_is_explained_and_changes_nothing(
    api, rest_server, method, path, options, status, named
):
    sink = api.upload(DIAMOND)
    path = path.format(sink=f"/sinks/{sink['id']}", run=f"/runs/{api.start(sink)['id']}")
    before = stored(rest_server.data_dir)
    assert named in problem_in(api.send(method, path, **options), status)["detail"]
    assert stored(rest_server.data_dir) == before


@pytest.mark.parametrize("name", ["../../../../out.json", "..", "nul", "模型" * 200, "<b>.json"])
def test_an_uploads_name_is_only_data(api, rest_server, name):
    assert api.upload(DIAMOND, name=name)["file_name"] == name
    assert not list(rest_server.data_dir.rglob("out.json"))


def test_a_tensors_name_stays_inside_the_download_header(api):
    run = api.start(api.upload(DIAMOND.replace(b'"a"', '"é/\\"\\r\\n"'.encode())))
    response = api.ok("GET", f"/runs/{run['id']}/tensor.npy", params={"name": 'é/"\r\n'})
    expected = "attachment; filename=\"_____.npy\"; filename*=UTF-8''%C3%A9____.npy"
    assert response.headers["content-disposition"] == expected


def test_outside_the_api_an_error_is_a_page(api):
    response = api.http.get("/runs/none")
    assert response.status_code == 404
    assert response.headers["content-type"].startswith("text/html")


def test_openapi_describes_every_error_as_a_problem_document(api):
    document = api.http.get("/openapi.json").json()
    assert "detail" in document["components"]["schemas"]["Problem"]["required"]
    for operations in document["paths"].values():
        for operation in operations.values():
            errors = [body for status, body in operation["responses"].items() if status >= "4"]
            assert {media for body in errors for media in body["content"]} == {
                "application/problem+json"
            }
