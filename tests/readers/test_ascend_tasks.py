"""The graph engine's rarer task types and memories, and each chip's limits."""

import json

import pytest

from runtime import check, read_model, write_sink
from tests.support import om_files as om
from tests.support.documents import DATA, read_bytes
from tests.support.om_files import REAL, needs_real_files

PROVED, SUSPECT, RACE = ("proved", set()), ("inconclusive", {"suspect"}), ("faulty", {"race"})
EVENT, NOTIFY = (om.RECORD, om.WAIT), (om.NOTIFY_RECORD, om.NOTIFY_WAIT)
MEM_EVENT = (om.MEM_RECORD, om.MEM_WAIT)
L1, UB, L2, P2P = 1 << 16, 1 << 15, 1 << 17, 0x11


def outcome(sink):
    report = check(sink)
    return report.verdict, {finding.kind for finding in report.findings}


def outcome_of(model):
    return outcome(read_bytes(model.build()))


@needs_real_files
@pytest.mark.parametrize(
    ("name", "expected"),
    [
        ("mc2.om", SUSPECT),
        ("notify.json", PROVED),
        ("workspace_elsewhere.om", PROVED),
        ("ffts_plus.om", SUSPECT),
        ("mem_events.om", PROVED),
        ("mix_vector.om", PROVED),
        ("events_310b.om", PROVED),
    ],
)
def test_an_edited_model_gives_its_result_and_so_does_its_sink_json(name, expected, tmp_path):
    sink = read_model(REAL / "edited" / name)
    write_sink(sink, tmp_path / "sink.json")
    assert outcome(sink) == outcome(read_model(tmp_path / "sink.json")) == expected


@needs_real_files
def test_a_json_whose_workspaces_race_says_that_they_were_not_checked():
    report = check(read_model(REAL / "edited" / "ws_race.json"))
    assert (report.checked, report.headline) == (
        ["hangs"],
        "No hang. Not checked: races and memory faults.",
    )
    assert all("workspaces" in skipped.reason for skipped in report.not_checked)


def chain(task, **given):
    """The last op reads bytes that the first wrote, unless the middle one is seen to write them."""
    model = om.OmBuilder().op("a", "Fill", at=0).op("b", "Neg", "a", 512)
    return model.op("c", "Middle", "b", 0, task=task, **given)


@pytest.mark.parametrize(
    ("task", "expected"),
    [
        *((task, PROVED) for task in (26, 30, 33, 34, 35, 36, 37, 39, 40)),
        *((task, SUSPECT) for task in (6, 28, 29, 44, 47, 48, 49, 50, 99)),
    ],
)
def test_a_task_has_the_name_and_operands_of_its_op(task, expected):
    sink = read_bytes(chain(task).op("d", "Exp", "c", 512).build())
    middle = sink.tasks[2]
    assert (middle.name, middle.op, middle.reads, middle.writes) == (
        "c",
        "Middle",
        ("b:0",),
        ("c:0",),
    )
    assert outcome(sink) == expected


def test_a_task_of_a_newer_type_finds_its_op_by_name():
    model = chain(None).bare(99).op("d", "Exp", "c", 512)
    model.facts["task_index_op_name"] = ["a", "b", "c", "d"]
    assert outcome_of(model) == SUSPECT


@pytest.mark.parametrize(
    ("contexts", "expected"), [((7,), PROVED), ((6, 7), PROVED), ((7, 9), SUSPECT)]
)
def test_an_ffts_plus_task_is_a_kernel_unless_it_holds_more(contexts, expected):
    nested = om.put(4, *(om.put(field, b"") for field in contexts))
    model = chain(None).again(om.FFTS_PLUS, more=nested)
    assert outcome_of(model.op("d", "Exp", "c", 512)) == expected


@pytest.mark.parametrize("task", [12, 27, 31, 32, 38, 41, 42])
def test_a_marker_on_another_stream_touches_nothing(task):
    assert outcome_of(chain(om.KERNEL).again(task, stream=1)) == PROVED


def test_a_tiling_kernel_is_a_suspect_and_no_race():
    assert outcome_of(chain(om.KERNEL).again(om.PREPROCESS_KERNEL, stream=1)) == SUSPECT


@pytest.mark.parametrize("record", [EVENT, NOTIFY, MEM_EVENT])
@pytest.mark.parametrize("wait", [EVENT, NOTIFY, MEM_EVENT])
def test_a_wait_is_released_only_by_a_record_of_its_family(record, wait):
    model = om.OmBuilder().op("a", "Fill", at=0, stream=1).signal(record[0], 5, stream=1)
    verdict, kinds = outcome_of(model.signal(wait[1], 5).op("b", "Neg", "a", 512))
    assert (verdict, "deadlock" in kinds) == (
        ("proved", False) if record == wait else ("faulty", True)
    )


def test_large_ids_of_different_families_stay_apart():
    model = om.OmBuilder().signal(om.RECORD, 2**20).signal(om.RECORD, 0)
    model.signal(om.NOTIFY_RECORD, 0).signal(om.MEM_RECORD, 2**32 - 1)
    assert read_bytes(model.build()).counts.events == 4


def mixed(vector, *, at=512, fork=True, join=True, **given):
    """An op on both kinds of core, with the notifies that the graph engine puts around it."""
    model = om.OmBuilder(workspaces={"mix": (1024, 64)}).op("a", "Fill", at=0)
    if fork:
        model.signal(om.NOTIFY_RECORD, 0).signal(om.NOTIFY_WAIT, 0, stream=1)
    model.op("mix", "Gelu", "a", at, reference=at == 0, **given).again(vector, stream=1)
    if join:
        model.signal(om.NOTIFY_RECORD, 1, stream=1).signal(om.NOTIFY_WAIT, 1)
    return model.op("b", "Neg", "mix", 2048)


@pytest.mark.parametrize("vector", [om.VECTOR_KERNEL, om.VECTOR_ALL_KERNEL])
@pytest.mark.parametrize("at", [512, 0], ids=["apart", "in place"])
def test_the_halves_of_an_op_race_with_its_neighbours_but_not_with_each_other(vector, at):
    assert outcome_of(mixed(vector, at=at)) == PROVED
    assert outcome_of(mixed(vector, at=at, _workspace_type=[P2P])) == PROVED
    for missing in ("fork", "join"):
        verdict, kinds = outcome_of(mixed(vector, at=at, **{missing: False}))
        assert (verdict, "race" in kinds) == ("faulty", True)


@pytest.mark.parametrize(("given", "group"), [({"group": "tp"}, "tp"), ({}, "unnamed")])
def test_the_notifies_of_a_communication_group_are_collectives(given, group):
    own = om.put(12, 2**32 - 1)
    model = om.OmBuilder().op("fused", "MatmulAllReduce", at=0, task=None, **given)
    model.bare(om.NOTIFY_WAIT, 1, own).again(om.KERNEL, stream=1)
    sink = read_bytes(model.bare(om.NOTIFY_RECORD, 0, own).again(om.KERNEL).build())
    assert [(task.suspect, task.attrs) for task in sink.tasks] == [(True, {"group": group})] * 4
    assert outcome(sink) == SUSPECT


def test_the_group_of_a_convolution_is_no_collective():
    assert outcome_of(chain(om.KERNEL, group=4)) == PROVED


@pytest.mark.parametrize(
    ("given", "expected"),
    [
        ({}, ("faulty", {"clobbered"})),
        ({"tvm_workspace_type": [L2]}, ("faulty", {"clobbered"})),
        ({"_workspace_type": [2], "workspace_reuse_flag": [True]}, ("faulty", {"clobbered"})),
        ({"_workspace_memory_no_reuse_scope": [0]}, ("faulty", {"clobbered"})),
        ({"tvm_workspace_type": [L1]}, PROVED),
        ({"tvm_workspace_type": [UB]}, PROVED),
        ({"_workspace_type": [P2P]}, PROVED),
        ({"_workspace_memory_no_reuse_scope": [1]}, PROVED),
        ({"workspace_reuse_flag": [False]}, PROVED),
        ({"_workspace_type": [12345]}, SUSPECT),
    ],
    ids=str,
)
def test_a_workspace_overwrites_a_tensor_only_in_the_feature_map(given, expected):
    model = om.OmBuilder(compressed=True, workspaces={"b": (0, 32)}).op("a", "Fill", at=0)
    assert (
        outcome_of(model.op("b", "Fill", at=512, **given).op("c", "Add", "a b", 1024)) == expected
    )


@pytest.mark.parametrize(
    ("first", "second", "expected"),
    [
        ({"_workspace_type": [P2P]}, {"_workspace_type": [P2P]}, RACE),
        ({"_workspace_type": [P2P]}, {"_workspace_memory_no_reuse_scope": [1]}, PROVED),
        ({"tvm_workspace_type": [L1]}, {"tvm_workspace_type": [L1]}, PROVED),
    ],
)
def test_workspaces_at_one_offset_race_only_in_a_memory_that_they_share(first, second, expected):
    model = om.OmBuilder(workspaces={"a": (0, 32), "b": (0, 32)}).op("a", "Fill", at=512, **first)
    assert outcome_of(model.op("b", "Fill", at=1024, stream=1, **second)) == expected


@pytest.mark.parametrize(
    ("given", "expected"),
    [
        ({"_tensor_memory_type": L2}, RACE),
        ({"_tensor_memory_type": L1}, PROVED),
        ({"_memory_size_calc_type": 1}, PROVED),
        ({"_tensor_memory_type": 12345}, SUSPECT),
    ],
    ids=str,
)
def test_an_outputs_own_attributes_can_take_it_out_of_the_feature_map(given, expected):
    model = om.OmBuilder(compressed=True, output_attrs={"b": given}).op("a", "Fill", at=0)
    assert outcome_of(model.op("b", "Fill", at=0, stream=1)) == expected


def atc_json(**changes):
    """Gives some of the ops another type and other attributes."""
    model = json.loads((DATA / "atc.json").read_text())
    for op in model["graph"][0]["op"]:
        if op["name"] in changes:
            op["type"], given = changes[op["name"]]
            kinds = {int: "i", str: "s", bool: "b"}
            op["attr"] = [{"key": k, "value": {kinds[type(v)]: v}} for k, v in given.items()]
    return read_bytes(json.dumps(model).encode())


@pytest.mark.parametrize(
    ("send", "recv", "verdict"),
    [
        (("SendNotify", {"notify_id": 2}), ("RecvNotify", {"notify_id": 2}), "proved"),
        (("SendMem", {"event_id": 2}), ("RecvMem", {"event_id": 2}), "proved"),
        (("SendNotify", {"notify_id": 2}), ("RecvNotify", {"notify_id": 3}), "faulty"),
        (("Send", {"event_id": 2}), ("RecvNotify", {"notify_id": 2}), "faulty"),
        (("SendNotify", {}), ("RecvNotify", {}), "inconclusive"),
        (("SendNewer", {"event_id": 2}), ("RecvNewer", {"event_id": 2}), "inconclusive"),
        (("SendNewer", {"notify_id": 2}), ("RecvNewer", {"notify_id": 2}), "inconclusive"),
        (*[("Newer", {"_ge_attr_op_kernel_lib_name": "DNN_VM_RTS_OP_STORE"})] * 2, "inconclusive"),
        (*[("RecvNotify", {"notify_id": 2**32 - 1})] * 2, "inconclusive"),
    ],
)
def test_atcs_json_pairs_signals_by_family_and_id(send, recv, verdict):
    assert check(atc_json(send=send, recv=recv)).verdict == verdict


@pytest.mark.parametrize(
    ("op", "group"),
    [
        (("HcomAllReduce", {"group": "world"}), "world"),
        (("MoeDistributeDispatch", {"group_ep": "experts"}), "experts"),
        (("HorovodAllreduce", {"_ge_attr_op_kernel_lib_name": "ops_kernel_info_hccl"}), "unnamed"),
        (("SuperKernel", {}), None),
        (("Attention", {"_tiling_sink_op": True}), None),
    ],
)
def test_atcs_json_has_collectives_and_other_suspects(op, group):
    sink = atc_json(right=op)
    assert (outcome(sink), sink.tasks[1].attrs.get("group")) == (SUSPECT, group)


def spending(chip, *, streams=1, signals=0, family=EVENT):
    model = om.OmBuilder(facts={"soc_version": chip, "stream_num": streams})
    for number in range(signals):
        model.signal(family[0], number).signal(family[1], number, stream=1)
    findings = check(read_bytes(model.op("a", "Fill", at=0).build())).findings
    return [finding.message for finding in findings]


@pytest.mark.parametrize(
    ("chip", "streams"),
    [
        *[("Ascend310", 1024), ("Ascend310P3", 1024), ("Ascend310B4", 512)],
        *[("Ascend910B", 2048), ("Ascend910PremiumA", 2048)],
        *[("Ascend910B2C", 1984), ("Ascend910_9391", 1984), ("Ascend950PR_9599", 1984)],
    ],
)
def test_each_chip_has_its_own_number_of_streams(chip, streams):
    assert spending(chip, streams=streams) == []
    assert spending(chip, streams=streams + 1) == [
        f"The sink uses {streams + 1:,} streams, and the profile {chip!r} allows {streams:,}."
    ]


def test_only_events_spend_a_chips_events():
    assert ["1,100 events" in text for text in spending("Ascend310P3", signals=1100)] == [True]
    assert spending("Ascend310P3", signals=1100, family=NOTIFY) == []
    assert spending("Ascend310B1", signals=1100) == []


@pytest.mark.parametrize("chip", ["Ascend3100", ""])
def test_an_unknown_chip_gets_no_budget_warning(chip):
    assert spending(chip, streams=2100, signals=2100) == []
