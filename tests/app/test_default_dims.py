"""The server says which sizes it made up, wherever they make a model fail."""

from tests.support.rest import DATA, problem_in

LONG_WINDOW = (DATA / "onnx_corners" / "long_window.onnx").read_bytes()


def test_an_upload_that_does_not_fit_a_default_size_names_it(api):
    response = api.send("POST", "/sinks", files={"file": ("model", LONG_WINDOW)})
    assert "'samples' to 8" in problem_in(response, 422)["cure"]
    run = api.start(api.upload(LONG_WINDOW, dims="samples=12"))
    assert api.move(run, "continue")["status"] == "finished"


def test_a_stored_sink_is_not_called_faulty_for_a_default_size(api):
    sink = api.upload(LONG_WINDOW, dynamic="samples")
    failure = api.move(api.start(sink), "continue")["failure"]
    assert failure["may_be_spurious"]
    assert "'batch' was defaulted to 1 and 'samples' to 8" in failure["message"]
    assert api.get(f"/sinks/{sink['id']}/findings")["verdict"] == "inconclusive"
