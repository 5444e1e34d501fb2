from tests.support.device_logs import ADD, fault, model, timeout
from tests.support.rest import problem_in


def posted(api, path, status=200, **options):
    return api.ok("POST", path, status, **options).json()


def form(**contents):
    return [("file", (name.replace("_", "."), content)) for name, content in contents.items()]


def test_a_log_beside_a_model_is_explained(api):
    sink = posted(api, "/sinks", 201, files=form(tiny_om=model(), a_log=fault("1-1_0_1_widen")))
    assert sink["has_log"]
    assert "It points at task 1 (Cast 'widen')" in sink["notices"][0]
    path = f"/sinks/{sink['id']}/explanation"
    assert [task["name"] for task in posted(api, path)["tasks"]] == ["widen"]
    other = posted(api, path, files=form(b_log=fault(f"{ADD}_16__kernel0")))
    assert [(task["name"], task["basis"]) for task in other["tasks"]] == [("Add_3", "log")]


def test_logs_need_no_model_but_an_explanation_needs_a_log(api):
    logs = form(**{f"{rank}_log": timeout(rank, count=rank // 3) for rank in range(4)})
    assert posted(api, "/explanation", files=logs)["culprit_ranks"] == [3]
    problem_in(api.send("POST", "/explanation", files=form(tiny_om=model())), 422)
    problem_in(api.send("POST", f"/sinks/{api.upload(model())['id']}/explanation"), 422)
