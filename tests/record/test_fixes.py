"""Each fix is put into the program's source, just as it is worded, and that is recorded again."""

import re
import runpy
from pathlib import Path

import pytest

import runtime
from tests.data.torch import programs, scopes
from tests.record.test_verdicts import FAULTS
from tests.support.documents import EXAMPLES

ADDED_LINE = re.compile(r"Before line (\d+) of .*, call `([^`]+)`\.")
# The fixes of these change a line.
SAMPLES = sorted(FAULTS.keys() - {"graph_stale_input", "graphs_share_a_pool"})
CALLS = {
    "stream_of_an_object": "torch.cuda.current_stream().wait_stream(loader.stream)",
    "stream_out_of_scope": "torch.cuda.synchronize()",
    "streams_named_alike": "torch.cuda.current_stream().wait_stream(first)",
    "streams_in_turn": "streams[k % 2].wait_stream(torch.cuda.current_stream())",
    "use_in_a_long_return": "tensor.record_stream(stream)",
    "use_that_rebinds": "a.record_stream(side)",
}


@pytest.fixture
def cure(record, tmp_path):
    """Gives the call that was added."""

    def run(path, start):
        def report(name):
            (script := tmp_path / name).write_text("\n".join(lines))
            return runtime.check(runtime.read_model(record(start, str(script)).path))

        lines = Path(path).read_text().splitlines()
        before = report("faulty.py")
        assert before.verdict == "faulty"
        number, call = ADDED_LINE.fullmatch(before.findings[0].fix.summary).groups()
        lines.insert(index := int(number) - 1, re.match(" *", lines[index])[0] + call)
        assert report("cured.py").verdict == "proved"
        return call

    return run


@pytest.mark.parametrize("name", SAMPLES)
def test_a_sample_with_its_fix_is_proved(cure, name):
    cure(programs.__file__, lambda script: runpy.run_path(script)[name](5, False))


@pytest.mark.parametrize("name", CALLS)
def test_a_fix_uses_the_names_that_hold_at_its_line(cure, name):
    assert cure(scopes.__file__, lambda script: runpy.run_path(script)[name]()) == CALLS[name]


def test_the_bundled_capture_gives_the_fix_that_cures_its_script(cure):
    (race,) = runtime.check(runtime.read_model(EXAMPLES / "torch/prefetch.jsonl")).findings
    assert cure(EXAMPLES / "torch/prefetch.py", runpy.run_path) in race.fix.summary
