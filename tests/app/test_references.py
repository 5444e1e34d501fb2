import io
import zipfile

from tests.support.rest import problem_in


def test_a_run_is_compared_with_its_own_dump_and_bad_fields_are_refused(api):
    path = f"/runs/{api.start(api.example('branches_cnn'))['id']}"
    api.ok("POST", f"{path}/step", 200, json={"count": 1000})
    dump = api.ok("GET", f"{path}/dumps/tensors", 200, params={"weights": False}).content
    assert "sink.json" not in zipfile.ZipFile(io.BytesIO(dump)).namelist()
    files = [("file", ("dump.zip", dump))]
    found = api.ok("POST", f"{path}/comparison", 200, files=files, data={"isolate": True}).json()
    assert (found["agrees"], found["isolated"], found["unpaired"]) == (True, True, [])
    for data in {"names": "[1]"}, {"rtol": "nan"}, {"precision": "half"}, {"other": 1}:
        problem_in(api.send("POST", f"{path}/comparison", files=files, data=data), 422)
    problem_in(api.send("POST", f"{path}/comparison", files=[("file", ("a.txt", b"1"))]), 422)
