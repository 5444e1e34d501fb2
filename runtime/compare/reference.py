"""Compares a run with arrays from elsewhere, and finds the first operator that differs."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from math import inf
from os import PathLike
from pathlib import Path

from numpy.typing import ArrayLike

from runtime.arguments import require, require_named, require_number
from runtime.compare.constants import GraphFacts, compare_constants, graph_facts
from runtime.compare.judge import MOST_SUSPECTS, QUANTISABLE, Judge
from runtime.compare.reference_files import Entry, entries_of, open_reference, reference_files
from runtime.compare.reference_names import Pairing, by_name, is_numeric, pairing
from runtime.compare.table import FINEST, PRECISIONS, QUANTISED, TensorRow, Tolerance
from runtime.compare.walk import Walk
from runtime.compiler.pipeline import compile_graph
from runtime.errors import InputError, listing
from runtime.graph.groups import on_rank
from runtime.graph.model import Graph
from runtime.graph.types import Array
from runtime.ops import dispatch
from runtime.run.execution import Progress
from runtime.run.run import Run
from runtime.run.state import Status
from runtime.sink.jobs import Job
from runtime.sink.sink import Sink
from runtime.text import counted

# So many operators that differ in isolation look like drift, and not like as many faults.
_CROWD = 4


@dataclass(frozen=True, slots=True, kw_only=True)
class ReferenceComparison:
    agrees: bool
    """The run finishes, and every tensor that is paired agrees."""
    summary: str
    """The outcome, in words."""
    first: TensorRow | None
    """The first row that differs. In isolation, if many do: the first that stands out."""
    suspects: list[int]
    """The nearest tasks before `first` that may be its cause, since nothing clears them."""
    tensors: list[TensorRow]
    """A row for each pair: constants, inputs, and then the order of execution."""
    unpaired: list[str]
    """The reference's arrays that were compared with nothing."""
    uncompared: list[str]
    """The tensors that tasks wrote, and that the reference lacks."""
    status: Status
    """How the run ended."""
    isolated: bool
    """Each operator read the reference's inputs."""
    notices: list[str]
    """What else bears on the outcome, in words."""


def compare_reference(
    model: Graph | Job | Sink,
    reference: str | PathLike[str] | Mapping[str, ArrayLike],
    inputs: Mapping[str, ArrayLike] | None = None,
    *,
    isolate: bool = False,
    rtol: float | None = None,
    atol: float | None = None,
    precision: str | None = None,
    names: Mapping[str, str] | None = None,
) -> ReferenceComparison:
    """Run `model`, and compare each value with the array of its name in `reference`.

    That is a mapping, an .npz, or a folder or zip of .npy files. It also gives the inputs, if
    `inputs` does not. `names` maps its names to the model's.
    """
    tolerance = checked_tolerance(rtol, atol, precision)
    require("model", model, (Graph, Job, Sink), "what read_model returns")
    require("reference", reference, (str, PathLike, Mapping), "a path, or a dict of arrays")
    require_named("reference", reference if isinstance(reference, Mapping) else None, "arrays")
    require_named("inputs", inputs, "arrays")
    require_named("names", names, "names")
    for key, name in (names or {}).items():
        require(f"names[{key}]", name, str, "a tensor's name")

    def compare(entries: list[Entry]) -> ReferenceComparison:
        given = inputs or inputs_in(entries, model, names or {})
        sink = model if isinstance(model, Sink) else compile_graph(model, inputs=given or None)
        with Run(sink, given) as run:
            return compare_run(run, model, entries, tolerance, names or {}, isolate=isolate)

    if isinstance(reference, Mapping):
        return compare(entries_of(reference))
    with open_reference(reference_files([Path(reference)])) as entries:
        return compare(entries)


def checked_tolerance(rtol: float | None, atol: float | None, precision: str | None) -> Tolerance:
    for option, number in ("rtol", rtol), ("atol", atol):
        require_number(option, 0 if number is None else number)
        if number is not None and not 0 <= number < inf:
            raise InputError(f"Option {option!r}", f"it is {number}", "Give a number from 0 up.")
    if precision not in (None, *PRECISIONS):
        cure = f"Use one of {listing(PRECISIONS)}."
        raise InputError("Option 'precision'", f"there is no precision {precision!r}", cure)
    return Tolerance(rtol, atol, precision or FINEST)


def inputs_in(
    entries: Sequence[Entry], model: Graph | Job | Sink, names: Mapping[str, str]
) -> dict[str, Array]:
    """The model's inputs that the reference holds."""
    if isinstance(model, Job):
        wanted = [on_rank(rank, name) for rank, own in model.ranks.items() for name in own.inputs]
    else:
        wanted = list(model.inputs)
    found = {name: e for (name, at), e in by_name(entries, wanted, names).items() if not at}
    dumps = [(entry, entry.dumped) for entry in entries if entry.dumped and is_numeric(entry)]
    for entry, dumped in sorted(dumps, key=lambda pair: pair[1].order):
        if dumped.tensor and dumped.tensor in wanted and not dumped.is_output:
            found.setdefault(dumped.tensor, entry)
    return {name: entry.read() for name, entry in found.items()}


def compare_run(
    run: Run,
    model: Graph | Job | Sink,
    entries: Sequence[Entry],
    tolerance: Tolerance,
    names: Mapping[str, str],
    *,
    isolate: bool = False,
    progress: Progress | None = None,
) -> ReferenceComparison:
    """Runs the recipe of `run` afresh. `model` is what its sink was compiled from."""
    sink = run.sink
    if "values" in sink.omits:
        problem = "its kernels are opaque, so there are no values to compare"
        raise InputError("The model", problem, "Give the graph that it was compiled from.")
    facts = graph_facts(model, sink, run.inputs)
    known = {*sink.tensors, *facts.constants, *facts.makers, *sink.queues}
    pairs = pairing(entries, sink, known, names)
    pairs.counts = _occurrences(run, facts, progress)
    _leave_out_first_values(pairs, run)
    judge = Judge(sink, entries, pairs, tolerance, isolate=isolate)
    with _afresh(run, compare_constants(sink, facts, judge)) as own:
        Walk(own, judge, facts.makers).to_end(progress)
        status, ending = own.status, _ending(own)
    rows = judge.rows
    unpaired = list(pairs.unpaired(entries))
    # An input that equals itself shows nothing.
    given = {*sink.inputs} - {*sink.outputs}
    if not ending and all(r.agrees and r.task is None and r.tensor in given for r in rows):
        problem = f"none of its arrays pairs with a tensor: it has {listing(unpaired, 3)}"
        if rows:
            problem = f"it pairs with inputs alone; its other arrays are: {listing(unpaired, 3)}"
        cure = f"Name them like the model's, such as {listing(sink.outputs, 3)}, or map the names."
        raise InputError("The reference", problem, cure)
    paired = {row.tensor for row in rows}
    results = dict.fromkeys(name for task in sink.tasks for name in task.writes)
    uncompared = [name for name in results if name in judge.occurrences and name not in paired]
    at = _first(rows, facts.from_shapes(), isolate=isolate)
    first, suspects = (None, []) if at is None else (rows[at], judge.suspects[at][:MOST_SUSPECTS])
    guessed = [name for name in run.inputs.generated if name not in paired]
    summary = _summary(run, first, suspects, guessed) if first else _agreement(rows, ending)
    roots = sink.layout.root
    outputs = {roots.get(name, name) for name in sink.outputs}
    if not first and not ending and outputs and outputs.isdisjoint(roots.get(n, n) for n in paired):
        summary += f" No output is among them: the reference lacks {listing(sink.outputs, 3)}."
    return ReferenceComparison(
        agrees=first is None and not ending,
        summary=summary,
        first=first,
        suspects=suspects,
        tensors=rows,
        unpaired=unpaired,
        uncompared=uncompared,
        status=status,
        isolated=isolate,
        notices=[ending] * bool(first and ending) + [*_notices(rows, unpaired, uncompared, judge)],
    )


def _afresh(run: Run, sink: Sink) -> Run:
    return Run(sink, run.inputs, seed=run.seed, choices=run.choices, draws=run.first_draws)


def _occurrences(run: Run, facts: GraphFacts, progress: Progress | None) -> dict[str, int | None]:
    """How many values each tensor takes. Only a run tells, if one may be written twice."""
    sink = run.sink
    writes = [name for t in sink.tasks if t.op_type != "AtomicAddrClean" for name in t.writes]
    repeats = sink.loop or any(task.may_jump for task in sink.tasks)
    if not repeats and len({*writes, *sink.inputs}) == len(writes) + len(sink.inputs):
        return {}
    counter = Judge(sink, [], Pairing({}), Tolerance(), isolate=False)
    with _afresh(run, sink) as own:
        Walk(own, counter, facts.makers).to_end(progress)
        has_ended = own.status == "finished"
    return {
        n: count if has_ended or count == 1 else None for n, count in counter.occurrences.items()
    }


def _leave_out_first_values(pairs: Pairing, run: Run) -> None:
    """A variable's array is taken for its last value, so not if it is plainly the first."""
    for name in {*run.variables, *run.sink.inputs}:
        if not run.sink.writers.of(name)[0]:
            continue
        pairs.read.pop(name, None)
        first = run.inputs.get(name, run.sink.tensors[name].value)
        entry = pairs.named.get((name, None))
        is_alike = entry and first is not None and entry.shape == first.shape
        if entry and is_alike and name not in run.sink.outputs and (entry.read() == first).all():
            del pairs.named[name, None]


def _first(rows: list[TensorRow], from_shapes: set[str], *, isolate: bool) -> int | None:
    differing = [at for at, row in enumerate(rows) if not row.agrees]
    # A folded shape is listed before the tensor that it is of.
    made = [at for at in differing if rows[at].tensor not in from_shapes]
    if any(rows[at].shape != rows[at].reference_shape for at in made):
        differing = made
    if not isolate or len(differing) < _CROWD:
        return next(iter(differing), None)

    def error(at: int) -> float:
        row = rows[at]
        can_drift = "int" not in row.dtype and row.nans == row.reference_nans
        return row.norm_error if can_drift and row.norm_error else inf

    # A quantised reference need not show that it is one.
    noise = PRECISIONS[QUANTISED][0]
    drifting = {at for at in differing if QUANTISABLE.search(rows[at].op) and error(at) < noise}
    if len(drifting) >= _CROWD - 1:
        differing = [at for at in differing if at not in drifting] or differing
    bar = min(noise, max(map(error, differing)) / 2) if len(differing) >= _CROWD else 0
    return next(at for at in differing if error(at) >= bar)


def _ending(run: Run) -> str:
    if run.failure:
        return f"The run failed, so later tensors were not compared. {run.failure.message}"
    if run.status == "finished":
        return ""
    state = "hangs" if run.status == "deadlocked" else "was stopped"
    return f"The run {state} at step {run.position:,}, so later tensors were not compared."


def _agreement(rows: list[TensorRow], ending: str) -> str:
    return f"No tensor differs, of {len(rows):,} compared. {ending}".strip()


def _summary(run: Run, row: TensorRow, suspects: list[int], guessed: list[str]) -> str:
    how = f"its largest error is {row.max_abs_error or 0:.3g}"
    if row.shape != row.reference_shape and row.max_abs_error is None:
        how = f"its shape is {row.shape} against {row.reference_shape}"
    elif row.nans != row.reference_nans:
        how = f"it has {counted(row.nans, 'NaN')} against {row.reference_nans:,}"
    elif not row.max_abs_error:
        how = "it has NaNs or infinities in other places"
    if row.task is None and row.tensor in run.sink.inputs:
        return f"The input {row.tensor!r} differs: {how}. Give the reference's own inputs."
    subject = repr(row.tensor) + f" at occurrence {row.occurrence}" * bool(row.occurrence)
    if guessed:
        return (
            f"{subject} differs, but no operator can be blamed: the input {listing(guessed)} was "
            "generated. Give the reference's own inputs."
        )
    maker = f"{row.op} {row.name!r}" if row.name else row.op
    if row.task is not None:
        subject += f", from task {row.task} ({maker})"
    elif row.op:
        subject += f", from {maker}, which needs no task"
    text = f"The first tensor that differs is {subject}: {how}."
    if dispatch.is_random(row.op):
        text += " It draws random numbers, so it need not be wrong. Isolate the operators."
    if suspects:
        tasks = listing([run.sink.task_name(task) for task in suspects], 5)
        text += (
            f" The cause may also be an earlier task that the reference does not clear: {tasks}."
        )
    return text


def _notices(
    rows: list[TensorRow], unpaired: list[str], uncompared: list[str], judge: Judge
) -> Iterator[str]:
    differing = sum(not row.agrees for row in rows)
    if differing > 1 and not judge.isolate:
        yield f"{differing:,} tensors differ. Isolation shows which operators are themselves wrong."
    elif differing >= _CROWD:
        yield (
            f"{differing:,} tensors differ in isolation, so the first that stands out is named. "
            "If one side is of a lower precision, state that."
        )
    if sign := judge.sign:
        yield f"The default tolerances allow for {sign.dtype.name}, the dtype of {sign.key!r}."
    if judge.has_drifted:
        yield "Rounding errors add up here, and may hide a fault. Isolation shows it."
    if hollow := [row.tensor for row in rows if row.agrees and row.nans]:
        yield f"Both sides have NaNs in {listing(dict.fromkeys(hollow), 3)}."
    if unpaired:
        yield f"Unpaired in the reference: {listing(unpaired, 3)}."
    if uncompared:
        yield f"Not in the reference: {listing(uncompared, 3)}."
