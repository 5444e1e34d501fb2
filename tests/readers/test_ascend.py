import json
from dataclasses import asdict

import pytest

from runtime import InputError, Run, check, read_model, write_sink
from runtime.checker.checker import Checker
from runtime.dumps.run_dumps import RUN_DUMPS
from runtime.dumps.sink_dumps import SINK_DUMPS
from runtime.sink.edits import Edit, apply_edits
from tests.support import om_files as om
from tests.support.documents import DATA, read_bytes, run_to_end
from tests.support.om_files import REAL, needs_real_files

# With the pairs of tasks that race once the events are gone.
MODELS = {
    "dynamic_batch_7streams.om": 6,
    "autoencoder_2streams.om": 1,
    "nanotrack_head_2streams.om": 4,
    "nanotrack_head_310b.om": 0,
    "vanillacnn_1stream.om": 0,
    "tdnn_2streams.om.json": 9,
}


def without_events(sink):
    return apply_edits(
        sink, [Edit(action="drop", task=i) for users in sink.event_tasks.values() for i in users]
    )[0]


@needs_real_files
@pytest.mark.parametrize("name", MODELS)
def test_a_real_model_has_its_counts_checks_clean_and_races_without_its_events(name, tmp_path):
    sink = read_model(REAL / name)
    assert asdict(sink.counts) == json.loads((REAL / "expected.json").read_text())[name]
    write_sink(sink, tmp_path / "sink.json")
    again = read_model(tmp_path / "sink.json")
    assert SINK_DUMPS["task-info"].render(again) == SINK_DUMPS["task-info"].render(sink)
    report = check(again)
    assert (report.verdict, report.unreached, report.findings) == ("proved", [], [])
    assert (
        sum(f.kind == "race" for f in Checker(without_events(sink)).plain.findings) == MODELS[name]
    )


@needs_real_files
@pytest.mark.parametrize(
    ("name", "words"), [("sobel_no_tasks.om", "phone"), ("alexnet_task_time.json", "profiler")]
)
def test_a_real_file_with_no_task_list_is_named(name, words):
    with pytest.raises(InputError, match=words):
        read_model(REAL / name)


@pytest.mark.parametrize("container", [{"version": 0x10000000}, {}, {"wide": True}])
def test_each_container_gives_the_tasks_with_their_ops_and_addresses(container):
    sink = read_bytes(om.two_streams().build(**container))
    assert [task.op_type for task in sink.tasks] == [
        "FusionStart",
        "Relu",
        "Neg",
        "StreamSend",
        "StreamRecv",
        "Cmo",
        "CacheUpdate",
        "Exp",
        "EndGraph",
    ]
    right = sink.layout.placements["right:0"]
    assert (right.offset, right.size, sink.facts["Chip"]) == (32, 32, "Ascend310")
    assert check(sink).findings == []
    assert [f.tasks for f in check(without_events(sink)).findings if f.kind == "race"] == [
        [2, 4],
        [2, 5],
    ]


def test_atcs_json_files_make_a_job_unless_their_om_file_is_there(tmp_path):
    for rank in range(2):
        (tmp_path / f"rank_{rank}.json").write_bytes((DATA / "atc.json").read_bytes())
    assert read_model(tmp_path).ranks == (0, 1)
    (tmp_path / "model.om").write_bytes(om.two_streams().build())
    assert not read_model(tmp_path).ranks


def test_atcs_json_gives_the_tasks_by_their_names():
    sink = read_model(DATA / "atc.json")
    assert [(task.op_type, task.stream) for task in sink.tasks] == [
        *[("Relu", 0), ("Neg", 1), ("StreamSend", 1)],
        *[("StreamRecv", 0), ("Add", 0), ("EndGraph", 0)],
    ]
    assert check(sink).findings == []
    assert [f.tasks for f in check(without_events(sink)).findings if f.kind == "race"] == [[1, 2]]


def test_a_run_steps_and_dumps_but_shows_no_values():
    run = run_to_end(read_bytes(om.two_streams().build()))
    assert (run.status, run.device.used_bytes) == ("finished", 0)
    assert [(s.content, s.head) for s in map(run.tensor_state, ("x:0", "y:0"))] == [
        ("unknown", [])
    ] * 2
    assert b"CacheUpdate" in RUN_DUMPS["trace"].render(run)
    with pytest.raises(InputError, match="no value"):
        run.tensor("y:0")


def test_the_user_picks_a_branch_and_can_go_back_for_another():
    run = run_to_end(read_bytes(om.branches(0).build()))
    assert (run.status, run.position, run.pending_branch.options) == (
        "paused",
        0,
        ["stream 2", "stream 1"],
    )
    for branch, reached in ((0, 3), (1, 2)):
        run.seek(0)
        run.take_branch(branch)
        run.resume()
        assert (run.status, set(run.history.tasks)) == ("finished", {0, 1, reached})
    assert list(run_to_end_with(run.sink, run.choices).history.tasks) == list(run.history.tasks)


def run_to_end_with(sink, choices):
    run = Run(sink, choices=choices)
    run.resume()
    return run


def test_the_checker_takes_each_branch_in_turn():
    assert check(read_bytes(om.branches(0).build())).verdict == "proved"
    sink = read_bytes(om.branches(512).build())
    (race,) = check(sink).findings
    assert race.tasks == [1, 3]
    assert list(run_to_end_with(sink, race.witnesses[1].choices).history.tasks) == [0, 3, 1]


def test_a_loop_on_an_unknown_value_is_inconclusive():
    model = (
        om.OmBuilder()
        .op("top", "LabelSet", task=om.LABEL_SET, _label_switch_index=4)
        .op("more", "Less", at=0, size=1)
    )
    model.op("again", "LabelSwitchByIndex", "more", task=om.LABEL_SWITCH, _label_switch_list=[5, 4])
    report = check(
        read_bytes(model.op("end", "LabelSet", task=om.LABEL_SET, _label_switch_index=5).build())
    )
    assert (report.verdict, report.findings, report.unreached) == ("inconclusive", [], [])


def test_collectives_unknown_tasks_and_missing_targets_are_suspects():
    model = om.two_streams().op("sum", "HcomAllReduce", "y", 0, stream=1, task=om.HCCL).bare(99)
    report = check(
        read_bytes(
            model.op("lost", "LabelGotoEx", task=om.LABEL_GOTO, _label_switch_index=9).build()
        )
    )
    assert (report.verdict, report.findings[0].kind, report.findings[0].tasks) == (
        "inconclusive",
        "suspect",
        [9, 10, 11],
    )


@pytest.mark.parametrize(
    ("content", "words"),
    [
        (om.two_streams().build(flags={80: 1}), "encrypted"),
        (om.two_streams().build(flags={193: 1}), "dynamic-shape"),
        (om.two_streams().build(with_tasks=False), "phone"),
        (om.two_streams().build()[:-5], "cut short"),
        (om.two_streams().build()[:100], "cut short"),
        (b"PICO" + bytes(300), "PICO"),
        (bytes(range(255, -1, -1)) * 9, "encrypted"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_a_file_with_no_usable_task_list_says_which_it_is(content, words):
    with pytest.raises(InputError, match=words):
        read_bytes(content)


def kinds_found(model):
    return [finding.kind for finding in check(read_bytes(model.build())).findings]


def test_subgraphs_share_their_operands_with_their_caller():
    model = om.OmBuilder(calls={"if": ["then", "else"]}).op("x", "Data", at=2048, task=None)
    model.op("less", "Less", "x", 1024, size=1)
    model.op("switch", "Switch", "less", task=om.LABEL_SWITCH, _label_switch_list=[0, 1])
    for label, arm in enumerate(("then", "else")):
        model.op(f"{arm}/top", "LabelSet", task=om.LABEL_SET, _label_switch_index=label)
        model.op(f"{arm}/x", "Data", at=2048, task=None).op(f"{arm}/y", "Neg", f"{arm}/x", 0)
        model.op(f"{arm}/out", "NetOutput", f"{arm}/y", task=None)
        model.op(f"{arm}/leave", "Goto", task=om.LABEL_GOTO, _label_switch_index=2)
    model.op("end", "LabelSet", task=om.LABEL_SET, _label_switch_index=2)
    model.op("if", "If", "less x", 0, task=None).op("y", "Exp", "if", 512)
    sink = read_bytes(model.op("out", "NetOutput", "y", task=None).build())
    assert (sink.inputs, sink.outputs) == (("x:0",), ("y:0",))
    assert (check(sink).verdict, check(sink).findings) == ("proved", [])


@pytest.mark.parametrize(
    ("reference", "reads", "expected"),
    [(True, "a b", []), (False, "b", []), (False, "a b", ["clobbered"])],
)
def test_only_a_reference_may_overwrite_an_input_that_is_still_needed(reference, reads, expected):
    model = om.OmBuilder().op("a", "Fill", at=0).op("b", "Scale", "a", 0, reference=reference)
    assert kinds_found(model.op("c", "Sum", reads, 512)) == expected


def test_a_race_on_a_variable_is_found():
    space = 2**34
    model = om.OmBuilder(facts={"task_gen_variable_addr": space})
    model.op("v", "Variable", at=space, task=None).op("set", "Assign", "v", space, reference=True)
    assert kinds_found(model.op("use", "Relu", "v", 0, stream=1)) == ["race"]


def test_what_the_check_leaves_out_gets_a_notice():
    model = (
        om.OmBuilder().op("far", "Fill", at=5000).op("l1", "Fill", at=0, _output_memory_type=[17])
    )
    moved, beyond = read_bytes(model.build()).notices
    assert "'l1:0'" in moved
    assert "4,096 bytes of feature map, but places 1 tensor beyond that, such as 'far:0'" in beyond


def test_atc_json_keeps_one_activation_for_each_target():
    def attr(key, **value):
        return {"key": key, "value": value}

    output = {"output_i": [0], "output_desc": [{"dtype": "DT_FLOAT", "shape": {"dim": [8]}}]}
    starts = [attr("active_stream_list", list={"i": ["1", "2"]}), attr("_switch_branch_node_label")]
    ops = [{"name": "start", "type": "StreamActive", "attr": starts}]
    ops += [{"name": f"fill{n}", "type": "Fill", "stream_id": n, **output} for n in (1, 2)]
    names = attr("task_index_op_name", list={"s": ["start", "start", "fill1", "fill2"]})
    sink = read_bytes(json.dumps({"graph": [{"op": ops}], "attr": [names]}).encode())
    assert [(found.kind, found.tasks) for found in check(sink).findings] == [("race", [2, 3])]


@needs_real_files
@pytest.mark.parametrize("name", MODELS)
def test_a_wait_that_is_dropped_from_a_real_model_is_fixed_in_one_edit(name):
    sink = read_model(REAL / name)
    for wait in (index for index, task in enumerate(sink.tasks) if task.type == "event_wait"):
        checker = Checker(apply_edits(sink, [Edit(action="drop", task=wait)])[0])
        if checker.plain.verdict != "proved":
            assert checker.after(checker.fix(0).edits).plain.verdict == "proved"
