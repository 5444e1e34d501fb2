"""Flight-recorder dumps are read as people really have them, and their pickles cannot run."""

import json
import os
import pickle
import shutil
import subprocess
import sys
from random import Random

import pytest

from runtime import check, read_model
from runtime.errors import InputError
from runtime.readers.flight_recorder.plain_pickle import load_plain
from tests.support.flight_dumps import HUNG, dump, entry, judged, report_on

FILES = {path.name: path.read_bytes() for path in HUNG.iterdir()}


def as_json(content):
    return json.dumps(load_plain(content, ""), indent=1)


@pytest.mark.parametrize("protocol", range(2, 6))
def test_a_pickle_loads_as_python_loads_it(protocol):
    numbers = [0, 255, 256, -1, 2**31, -(2**63), 0.5, None, True]
    value = {
        "text": ["é" * size for size in (0, 127, 128, 40_000)],
        "rows": [[*numbers] for _ in range(300)],
    }
    assert load_plain(pickle.dumps(value, protocol), "") == value


def test_json_and_pickles_mix_in_any_encoding_beside_other_files(tmp_path):
    folder = shutil.copytree(HUNG, tmp_path / "dumps")
    for rank, encoding in (0, "utf-16"), (1, "utf-8-sig"):
        (folder / f"rank{rank}.json").write_text(as_json(FILES[f"trace_{rank}"]), encoding)
        (folder / f"trace_{rank}").unlink()
    (folder / "train_7.log").write_text("Watchdog caught collective operation timeout")
    packed = shutil.make_archive(tmp_path / "packed", "zip", folder)
    assert check(read_model(folder)) == check(read_model(packed)) == check(read_model(HUNG))


@pytest.mark.parametrize("form", [bytes, lambda content: as_json(content).encode()])
def test_a_file_cut_anywhere_is_left_out_with_a_notice(form):
    content = form(FILES["trace_3"])
    for length in range(0, len(content), len(content) // 60):
        report = report_on(FILES | {"trace_3": content[:length]})
        assert report.culprit_ranks == [1]
        assert "The dump of rank 3 is cut short or damaged, and was left out." in report.notices


def test_one_file_alone_is_inconclusive():
    for name, content in FILES.items():
        assert report_on({name: content}).verdict == "inconclusive"


def test_a_rank_whose_recorder_was_off_is_not_blamed():
    waiting = dump([entry("all_reduce", 1)], size=3)
    assert judged([waiting, waiting, dump([], size=3)]).culprit_ranks == [2]
    report = judged([waiting, waiting, {"pg_config": {}, "pg_status": {}, "entries": []}])
    assert (report.verdict, report.notices[0]) == (
        "inconclusive",
        "The recorder of rank 2 was off.",
    )


def test_a_batch_has_the_state_of_its_last_entry_even_where_that_was_not_dumped():
    def batch(rank):
        return [entry(f"send {rank}->{1 - rank}", 1), entry(f"recv {rank}<-{1 - rank}", 1)]

    end = entry("coalesced", 1, done=True)
    assert judged([dump([*batch(r), end], size=2) for r in range(2)]).verdict == "proved"
    status = {"0": {"last_enqueued_collective": 1, "last_completed_collective": 1}}
    assert judged([dump(batch(r), size=2, pg_status=status) for r in range(2)]).verdict == "proved"
    stuck = dump([*batch(0), entry("coalesced", 1)], size=2)
    assert judged([stuck, dump([], size=2)]).culprit_ranks == [1]


def test_the_source_is_the_users_line_before_a_librarys():
    paths = [
        "??",
        "/v/site-packages/torch/distributed/x.py",
        "/v/site-packages/ds/y.py",
        "/w/train.py",
    ]
    for count, source in (4, "/w/train.py:3"), (3, "/v/site-packages/ds/y.py:2"):
        frames = [{"filename": path, "line": line} for line, path in enumerate(paths[:count])]
        waiting = dump([entry("all_reduce", 1, frames=frames)], size=2)
        assert judged([waiting, dump([], size=2)]).findings[0].sources == [source]


@pytest.mark.parametrize("protocol", [2, 4])
def test_a_pickle_that_names_a_global_is_refused_and_does_not_run(tmp_path, protocol):
    class MakesFolder:
        def __reduce__(self):
            return os.mkdir, (str(tmp_path / "made"),)

    for value in MakesFolder(), dump([], extra=MakesFolder()):
        for others in FILES, {}:
            with pytest.raises(InputError, match=r"trace_2.*names a global"):
                report_on(others | {"trace_2": pickle.dumps(value, protocol)})
    assert not (tmp_path / "made").exists()


def doubled(container, times):
    value = container()
    for _ in range(times):
        value = container((value, value))
    return value


def circular():
    value = []
    value.append(value)
    return value


@pytest.mark.parametrize(
    ("content", "words"),
    [
        (pickle.dumps(dump([], extra=doubled(list, 60))), "unfolds to more than the limit"),
        (pickle.dumps(dump([], extra=circular())), "nests deeper than the limit"),
        (b"\x80\x02" + b"]" * 100_000 + b"a" * 99_999 + b".", "nests deeper than the limit"),
        (b"\x80\x02}r\xff\xff\xff\x7f.", "more objects than the limit"),
        (pickle.dumps(dump([], extra={1})), "not plain data"),
        # A key whose hash would take 2**60 steps, and a string of 4 GB.
        (b"\x80\x02}" + pickle.dumps(doubled(tuple, 60), 2)[2:-1] + b"Ns.", "cut short or damaged"),
        (b"\x80\x02X\xff\xff\xff\xff.", "cut short or damaged"),
    ],
    ids=["shared", "circular", "deep", "memo", "set", "hash", "length"],
)
def test_a_small_pickle_cannot_ask_for_much(content, words):
    with pytest.raises(InputError, match=words):
        report_on({"trace_0": content})


@pytest.mark.parametrize("variable", ["TASKSINK_MAX_NODES", "TASKSINK_MAX_UNPACKED_BYTES"])
def test_the_size_limits_hold(monkeypatch, variable):
    monkeypatch.setenv(variable, "3")
    with pytest.raises(InputError, match=variable):
        read_model(HUNG)


def test_damaged_dumps_give_a_report_or_a_clear_error():
    random, outcomes = Random(0), set()
    for case in range(300):
        name = random.choice(sorted(FILES))
        if case % 2:
            content = bytearray(FILES[name])
            content[random.randrange(len(content))] = random.randrange(256)
        else:
            value = load_plain(FILES[name], "")
            changed = random.choice([*value["entries"], *value["pg_status"].values()])
            changed[random.choice(sorted(changed))] = random.choice(
                [-1, 0, 9, 2**62, "nccl:send", []]
            )
            content = pickle.dumps(value)
        try:
            outcomes.add(report_on(FILES | {name: bytes(content)}).verdict)
        except InputError:
            outcomes.add("refused")
    assert outcomes == {"faulty", "inconclusive", "refused"}


def test_pytorch_is_not_needed():
    code = "import sys; sys.modules['torch'] = None; from app.cli import main; sys.exit(main())"
    done = subprocess.run(
        [sys.executable, "-c", code, "check", HUNG], capture_output=True, text=True
    )
    assert done.returncode == 1
    assert "error[stalled_rank]: Rank 1 stopped" in done.stdout
