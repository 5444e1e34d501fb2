"""Refuses a sink that no device could load. Races and hangs are legal: finding them is the job."""

from collections import Counter
from collections.abc import Iterable
from itertools import zip_longest

from runtime.errors import InputError, OperandError, listing, suggest
from runtime.graph.model import QUEUE_SIZE_TYPE
from runtime.graph.types import ValueType
from runtime.ops import dispatch
from runtime.sink import info
from runtime.sink.call_validation import check_call
from runtime.sink.calls import CallTaskInfo
from runtime.sink.capture import FreeTaskInfo
from runtime.sink.sink import Sink
from runtime.sink.tensor import Tensor, tensor_error


def validate(sink: Sink) -> None:
    require_tensors(sink)
    for stream, count in Counter(stream.id for stream in sink.streams).items():
        if count > 1:
            raise _field_error("streams", f"it lists stream {stream} twice", "Keep one.")
    if sink.capture and "values" not in sink.omits:
        problem = "a capture has no values, and its kernels are all opaque"
        raise _field_error("capture", problem, "Drop it, or what has or makes a value.")
    _check_ranks(sink)
    if sink.recording:
        sink.recording.validate(sink.ranks, len(sink.tasks))
    for name, tensor in sink.tensors.items():
        try:
            _check_tensor(sink, name, tensor)
        except OperandError as error:
            raise error.at(f"Tensor {name!r}", "tensors", name) from None
    for index, task in enumerate(sink.tasks):
        try:
            _check_operands(sink, task)
            _check_task(sink, index, task)
        except OperandError as error:
            raise error.at(sink.task_place(index), "tasks", index) from None


def _field_error(key: str, problem: str, cure: str) -> InputError:
    return InputError(f"Field {key!r}", problem, cure, path=(key,))


def _check_ranks(sink: Sink) -> None:
    for name, group in sink.groups.items():
        if len(set(group.ranks)) < len(group.ranks):
            problem, cure = "it lists a rank twice", "List each rank once."
            raise InputError(f"Group {name!r}", problem, cure, path=("groups", name))
    for stream, device in sink.devices.items():
        if device not in (sink.ranks or (0,)):
            problem = f"its device is {device}, which 'ranks' does not list"
            cure = "Add that rank, or change the device."
            entry = [index for index, listed in enumerate(sink.streams) if listed.id == stream]
            raise InputError(f"Stream {stream}", problem, cure, path=("streams", *entry))
    owners: dict[object, int] = {}
    for index, task in enumerate(sink.tasks if sink.ranks else ()):
        rank = sink.rank_of(index)
        used = [f"tensor {sink.layout.root[name]!r}" for name in task.reads + task.writes]
        used += (str(channel) for channel in sink.channels_of(index) if not task.is_call)
        for resource in (f"stream {task.stream}", *used):
            if (owner := owners.setdefault(resource, rank)) != rank:
                problem = f"it uses {resource}, and so does rank {owner}"
                cure = "Join ranks only by calls."
                raise InputError(sink.task_place(index), problem, cure, path=("tasks", index))


def require_tensors(sink: Sink) -> None:
    def require(names: Iterable[str], place: str, *path: str | int) -> None:
        for name in names:
            if name not in sink.tensors:
                cure = suggest(name, sink.tensors, "Add it to 'tensors'.")
                raise InputError(place, f"there is no tensor {name!r}", cure, path=path)

    require(sink.inputs, "Field 'inputs'", "inputs")
    require(sink.outputs, "Field 'outputs'", "outputs")
    for index, task in enumerate(sink.tasks):
        operands = task.reads + task.writes + task.scratch + task.frees
        require(operands, sink.task_place(index), "tasks", index)
    if sink.loop:
        require([sink.loop.counter], "Field 'loop'", "loop")
        counter = sink.tensors[sink.loop.counter].type
        if counter.dtype.kind not in "iu" or counter.shape != () or counter.sequence:
            raise _field_error("loop", f"its counter is {counter}", "Use an integer scalar.")
    declared: set[str] = set()
    for name, tensor in sink.tensors.items():
        if tensor.view:
            sources = list(filter(None, (tensor.alias_of, *tensor.view.inputs)))
            require(sources, f"Tensor {name!r}", "tensors", name)
            # Views in order of use cannot form a cycle.
            if later := [s for s in sources if sink.tensors[s].view and s not in declared]:
                problem = f"its view uses {later[0]!r}, a view that is not listed before it"
                raise tensor_error(name, problem, "List each view after its sources.")
        declared.add(name)


def _check_tensor(sink: Sink, name: str, tensor: Tensor) -> None:
    tensor.type.check_size()
    if tensor.type.sequence and name in sink.inputs:
        raise OperandError("an input cannot be a sequence", "Make it with SequenceConstruct.")
    if tensor.strides is not None and not (sink.capture and tensor.alias_of):
        raise OperandError("strides are only for the aliases of a capture", "Drop 'strides'.")
    if tensor.view:
        _check_view(sink, name, tensor)
    if tensor.alias_of is not None and tensor.value is not None:
        raise OperandError("an alias has no bytes of its own", "Move 'value' to its parent.")
    if tensor.unknown and (tensor.value is not None or tensor.alias_of is not None):
        raise OperandError("it has a value or a parent, and is 'unknown' too", "Drop 'unknown'.")
    if name not in sink.layout.placements and tensor.offset is not None:
        raise OperandError("it has an offset but no fixed size", "Fix its shape, or drop 'offset'.")


def _check_view(sink: Sink, name: str, tensor: Tensor) -> None:
    if not tensor.alias_of or name in sink.inputs:
        raise OperandError("a view needs a parent and cannot be an input", "Set its 'alias_of'.")
    parent = sink.tensors[tensor.alias_of].type
    if not tensor.type.is_same_kind(parent):
        problem = f"it is {tensor.type}, but a view of {tensor.alias_of!r}, which is {parent}"
        raise OperandError(problem, "Give both the same dtype.")


def _check_operands(sink: Sink, task: info.TaskInfo) -> None:
    placements = sink.layout.placements
    for name in task.writes:
        if sink.tensors[name].view:
            raise OperandError(f"it writes {name!r}, which is a view", "Write to its parent.")
    for name in task.frees:
        if name in placements or sink.tensors[name].view:
            raise OperandError(f"it frees {name!r}, which is not pooled", "Drop it from 'frees'.")
    if isinstance(task, info.KernelTaskInfo):
        if any(position >= len(task.workspaces) for position in task.atomic_workspaces):
            problem = f"'atomic_workspaces' goes past its {len(task.workspaces)} workspaces"
            raise OperandError(problem, "Give positions in 'workspaces', counting from 0.")
        fixed = task.scratch + task.accumulates
    elif isinstance(task, info.CleanTaskInfo | info.QueueTaskInfo):
        fixed = task.reads + task.writes
    else:
        fixed = ()
    for name in fixed:
        if name not in placements:
            raise OperandError(f"{name!r} has no fixed address", "Give it a fixed shape.")


def _check_task(sink: Sink, index: int, task: info.TaskInfo) -> None:
    if isinstance(task, info.KernelTaskInfo) and not task.opaque:
        _check_kernel(sink, index, task)
    elif isinstance(task, info.MemcpyAsyncTaskInfo):
        _check_copy(task, sink.tensors[task.src].type, sink.tensors[task.dst].type)
    elif isinstance(task, FreeTaskInfo) and task.tensor not in sink.tensors:
        raise OperandError(f"there is no tensor {task.tensor!r}", "Add it to 'tensors'.")
    elif isinstance(task, CallTaskInfo):
        check_call(sink, index, task)
    elif isinstance(task, info.QueueTaskInfo):
        _check_queue_task(sink, task)
    elif isinstance(task, info.LabelSetTaskInfo) and sink.label_tasks[task.label] != index:
        problem = f"task {sink.label_tasks[task.label]} also sets label {task.label}"
        raise OperandError(problem, "Give each label_set a label of its own.")
    elif isinstance(task, info.JumpTaskInfo | info.StartTaskInfo):
        _check_targets(sink, task)
        # A real file may describe an operand only as bytes.
        for name in () if "values" in sink.omits else task.reads:
            _check_switch_operand(task, name, sink.tensors[name].type)


def _check_kernel(sink: Sink, index: int, task: info.KernelTaskInfo) -> None:
    kernel = sink.kernels.static(index)
    if not task.writes and task.op != "Fail":
        raise OperandError("it has no output", "Name the tensor that it writes.")
    results = kernel.outputs if kernel else dispatch.infer(sink.kernels.call(task))
    for name, result in zip_longest(task.outputs, results):
        if not name:
            continue
        if result is None:
            raise OperandError(f"it has no result for {name!r}", "Drop it from 'outputs'.")
        declared = sink.tensors[name].type
        if not declared.can_hold(result):
            problem = f"it makes {result}, but {name!r} is {declared}"
            raise OperandError(problem, f"Declare {name!r} as {result}.")


def _check_copy(task: info.MemcpyAsyncTaskInfo, src: ValueType, dst: ValueType) -> None:
    if src.is_static and dst.is_static:
        if dst.nbytes < src.nbytes:
            problem = f"{task.dst!r} has {dst.nbytes} bytes, and {task.src!r} has {src.nbytes}"
            raise OperandError(problem, "Copy into a tensor that is at least as large.")
    elif not src.is_same_kind(dst):
        problem = f"{task.src!r} is {src}, but {task.dst!r} is {dst}"
        raise OperandError(problem, "Give both the same dtype.")


def _check_queue_task(sink: Sink, task: info.QueueTaskInfo) -> None:
    queue = sink.queues.get(task.queue)
    if queue is None:
        cure = suggest(task.queue, sink.queues, "Add it to 'queues'.")
        raise OperandError(f"there is no queue {task.queue!r}", cure)
    operands = [sink.tensors[name].type for name in task.reads + task.writes]
    if isinstance(task, info.QueueSizeTaskInfo):
        if operands != [QUEUE_SIZE_TYPE]:
            raise OperandError(f"its output is {operands[0]}", f"Declare it as {QUEUE_SIZE_TYPE}.")
    elif not isinstance(task, info.QueueClearTaskInfo):
        queue.check_entry(task.queue, operands)


def _check_targets(sink: Sink, task: info.JumpTaskInfo | info.StartTaskInfo) -> None:
    if isinstance(task, info.StartTaskInfo):
        for target in set(task.targets) - sink.stream_tasks.keys():
            cure = f"The streams are: {listing(sink.stream_tasks)}."
            raise OperandError(f"there is no stream {target} to start", cure)
        return
    for label in task.labels:
        if label not in sink.label_tasks:
            cure = f"Add a label_set for it. The labels are: {listing(sink.label_tasks)}."
            raise OperandError(f"no task sets label {label}", cure)


def _check_switch_operand(task: info.TaskInfo, name: str, operand: ValueType) -> None:
    kinds, wanted = "iubf", "one number"
    if isinstance(task, info.LabelSwitchTaskInfo | info.StreamSwitchNTaskInfo):
        kinds, wanted = "iub", "one integer or bool"
    if operand.dtype.kind not in kinds or not operand.may_be_single:
        raise OperandError(f"{name!r} is {operand}", f"Switch on a tensor that holds {wanted}.")
