"""The options that commands share: which model to use, and how to compile and run it."""

import re
from collections.abc import Callable, Sequence
from dataclasses import dataclass, fields, replace
from functools import cached_property, partial, reduce, wraps
from pathlib import Path
from typing import TYPE_CHECKING, Any

import click

from app.cli.output import give_notices
from app.dims import parse_dims, parse_names
from runtime.errors import InputError
from runtime.limits import max_steps

if TYPE_CHECKING:
    from runtime.eager.run import EagerRun
    from runtime.graph.model import Graph
    from runtime.graph.types import Array
    from runtime.ops.cost import Profile
    from runtime.run.run import Run
    from runtime.sink.jobs import Job
    from runtime.sink.sink import Sink

A_PATH = click.Path(path_type=Path, readable=False)
Command = Callable[..., int]

_PARAMETERS = (
    click.option(
        "--inputs",
        "input_files",
        multiple=True,
        type=A_PATH,
        help="Input arrays (.npz, .npy or JSON), by name or position. They fix open dimensions.",
    ),
    click.option("--ranks", type=int, help="Make a job of this many copies of FILE."),
    click.option("--streams", type=int, help="Spread a graph over up to this many. [default: 4]"),
    click.option(
        "--assign", "assignment", type=A_PATH, help="Your own streams: a CSV of id,stream."
    ),
    click.option("--offsets", type=A_PATH, help="Your own memory plan: a CSV of id,offset."),
    click.option("--dims", multiple=True, metavar="NAME=SIZE,...", help="Fix symbolic dimensions."),
    click.option("--dynamic", multiple=True, metavar="NAME,...", help="Keep dimensions open."),
    click.option("--sink-size", type=int, help="Run the graph this many times in one launch."),
    click.option(
        "--dump",
        "dump_patterns",
        multiple=True,
        metavar="PATTERN",
        help="Set the dump flag of the tasks with this name or op (* is any text), or of 'all'.",
    ),
    click.option(
        "--profile", metavar="NAME|FILE", help="The device: training, inference, or a JSON file."
    ),
    click.option(
        "--graph-id", type=click.IntRange(0, 2**32 - 1), help="The number in the names of dumps."
    ),
)


@dataclass(frozen=True)
class Source:
    files: Sequence[Path]
    input_files: Sequence[Path]
    ranks: int | None
    streams: int | None
    dims: Sequence[str]
    dynamic: Sequence[str]
    sink_size: int | None
    dump_patterns: Sequence[str]
    profile: str | None
    graph_id: int | None
    assignment: Path | None = None
    offsets: Path | None = None
    # These four are set only by the commands that start a run.
    seed: int = 0
    # A finding's index, with ":1" for the other order of a race.
    witness: str | None = None
    replay: Path | None = None
    host_interval_us: float | None = None
    # Arrays to use instead of `input_files`.
    arrays: "dict[str, Array] | None" = None
    # A log among the files gets a notice.
    notes_logs: bool = True

    @cached_property
    def model(self) -> "Graph | Sink | Job":
        from runtime.readers.bundle import files_at
        from runtime.readers.detect import read_files

        return read_files(files_at(self.files), self.files[0], ranks=self.ranks)

    @cached_property
    def inputs(self) -> "list[dict[str, Array]]":
        from runtime.graph.groups import on_rank
        from runtime.readers.arrays import read_arrays

        if self.arrays is not None:
            return [self.arrays]
        executions = list(map(read_arrays, self.input_files))
        if not (ranks := self._ranks_of_inputs()):
            return executions
        pairs = zip(ranks, executions, strict=True)
        return [{on_rank(rank, key): own[key] for rank, own in pairs for key in own}]

    def _ranks_of_inputs(self) -> list[int]:
        """Their ranks, if this is a job and the input files are named like inputs_rank_2.npz."""
        found = [re.findall("rank[_-]?([0-9]{1,9})", str(path)) for path in self.input_files]
        ranks = [int(numbers[-1]) for numbers in found if numbers]
        is_one_each = len(set(ranks)) == len(found) > 1
        return ranks if is_one_each and getattr(self.model, "ranks", None) else []

    @property
    def paths(self) -> list[Path]:
        from runtime.readers.detect import model_paths

        plans = filter(None, (self.assignment, self.offsets))
        return [*model_paths(self.files), *self.input_files, *plans]

    @cached_property
    def own_plan(self) -> dict[str, Any]:
        """The user's streams and offsets, as keywords of `compile_graph`."""
        if not (self.assignment or self.offsets):
            return {}
        from runtime.readers.plan_csv import read_assignment, read_offsets

        return {
            "assign": self.assignment and read_assignment(self.assignment),
            "offsets": self.offsets and read_offsets(self.offsets),
        }

    def only_inputs(self) -> "dict[str, Array]":
        """The arrays of a command that does one execution."""
        if len(self.inputs) > 1:
            raise InputError("Option --inputs", "this command takes one", "Run it once for each.")
        return next(iter(self.inputs), {})

    def sink(self, *, announce: bool = True) -> "Sink":
        """The model, compiled if it is a graph. `announce` prints its notices."""
        from runtime.run.inputs import checked_inputs
        from runtime.sink.dump_flags import with_dump_flags
        from runtime.sink.sink import Sink

        model, options = self.model, self.compile_options()
        profile = self.device_profile()
        if isinstance(model, Sink):
            if self.own_plan:
                problem = "a sink has its streams and offsets already"
                option = "Option --offsets" if self.offsets else "Option --assign"
                raise InputError(option, problem, "Give the graph.")
            sink = replace(model, profile=profile) if profile else model
            give_notices(
                f"A sink is taken as written, so --{option.replace('_', '-')} has no effect."
                for option in options
            )
        else:
            from runtime.compiler.pipeline import compile_graph

            options |= self.own_plan
            sink = compile_graph(model, inputs=self.inputs, profile=profile, **options)
        for arrays in self.inputs:
            checked_inputs(sink, arrays)
        if announce:
            give_notices(sink.notices)
        self._note_logs(sink)
        sink = with_dump_flags(sink, self.dump_patterns)
        return sink if self.graph_id is None else replace(sink, graph_id=self.graph_id)

    def _note_logs(self, sink: "Sink | None") -> None:
        from runtime.readers.bundle import files_at
        from runtime.readers.given_logs import log_beside, log_notice

        # A pipe can be read only once.
        paths = [path for path in self.files if self.notes_logs and not path.is_fifo()]
        if log := log_beside(files_at(paths)):
            give_notices([f"{log_notice(log, sink)} `tasksink explain` says more."])

    def run(self) -> "Run":
        from runtime.run.run import Run

        sink, inputs = self.sink(announce=False), next(iter(self.inputs), None)
        start = partial(Run, sink, inputs, seed=self.seed, host_interval_us=self.host_interval_us)
        if self.replay is not None:
            from runtime.readers.json_files.replay import read_replay

            if self.witness is not None:
                problem = "--witness forces an order too"
                raise InputError("Option --replay", problem, "Give one of them.")
            recorded = read_replay(self.replay, sink)
            draws = {entry.task: entry.count for entry in recorded.draws}
            return start(choices=recorded.choices, draws=draws)
        if self.witness is None:
            return start()
        from runtime.checker.checker import Checker

        if self.seed or not re.fullmatch(r"[0-9]{1,9}(:[01])?", self.witness):
            cure = "Give a finding's number, like 2 or 2:1, and no --seed."
            raise InputError("Option --witness", f"{self.witness!r} cannot be used", cure)
        found = Checker(sink, inputs).witness(*map(int, self.witness.split(":")))
        return start(choices=found.choices or ())

    def eager_run(self) -> "EagerRun":
        from runtime.eager.interface import require_graph
        from runtime.eager.run import EagerRun

        options = self.compile_options()
        options.pop("streams", None)
        if self.assignment or self.offsets:
            give_notices(["Eager mode has no plan, so --assign and --offsets do not apply to it."])
        self._note_logs(None)
        options |= {"profile": self.device_profile(), "host_interval_us": self.host_interval_us}
        return EagerRun(require_graph(self.model), self.inputs, **options)

    def device_profile(self) -> "Profile | None":
        if self.profile is None:
            return None
        from runtime.readers.json_files.profile import read_profile

        return read_profile(self.profile)

    def compile_options(self) -> dict[str, Any]:
        options = {
            "streams": self.streams,
            "dims": parse_dims(",".join(self.dims), "Option --dims") or None,
            "dynamic": parse_names(",".join(self.dynamic)) or None,
            "sink_size": self.sink_size,
        }
        return {name: value for name, value in options.items() if value is not None}


def _with(*parameters: Callable[[Command], Command]) -> Callable[[Command], Command]:
    """Several of click's decorators as one."""
    return lambda command: reduce(lambda inner, add: add(inner), reversed(parameters), command)


def takes_source(command: Command, *, required: bool = True) -> Command:
    """Adds the model's parameters, and gathers all that `Source` has into the first argument."""

    @wraps(command)
    def gather(**given: Any) -> int:
        own = {field.name: given.pop(field.name) for field in fields(Source) if field.name in given}
        return command(Source(**own), **given)

    metavar = "FILE..." if required else "[FILE...]"
    files = click.argument("files", metavar=metavar, nargs=-1, required=required, type=A_PATH)
    return _with(files, *_PARAMETERS)(gather)


may_take_source = partial(takes_source, required=False)
json_option = click.option("--json", "as_json", is_flag=True, help="Print one JSON object.")
max_steps_option = click.option(
    "--max-steps",
    type=click.IntRange(min=0),
    default=max_steps,
    show_default="10 million, or TASKSINK_MAX_STEPS",
    help="Pause an execution after this many steps.",
)
order_options = _with(
    click.option(
        "--seed",
        type=click.IntRange(min=0),
        default=0,
        help="0 follows the cost model; other seeds pick other legal orders.",
    ),
    click.option(
        "--witness", metavar="N", help="Use the schedule that shows finding N of the check."
    ),
    click.option(
        "--replay", type=A_PATH, help="Follow the order and the branches in a dump's replay.json."
    ),
)
run_options = _with(
    order_options,
    click.option(
        "--branch",
        "branches",
        multiple=True,
        type=click.IntRange(min=0),
        help="The way that the next switch on an unknown value goes. It may repeat.",
    ),
    click.option(
        "--host-interval-us",
        type=float,
        help="The simulated time that the host takes to feed or drain one queue entry.",
    ),
    max_steps_option,
)
