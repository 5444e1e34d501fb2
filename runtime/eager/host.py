"""Walks a program's blocks on the host, and drops each value after its last use."""

from collections.abc import Generator, Iterable, Mapping
from typing import TypeAlias, cast

from runtime.eager.address import DeviceAddress
from runtime.eager.launches import Launcher, Request, Sync
from runtime.errors import OperandError
from runtime.graph.blocks import Block, Jump, Program, Switch, read_by
from runtime.graph.liveness import Access, live_sets
from runtime.graph.model import Node
from runtime.graph.types import Array, single_number
from runtime.ops.registry import DEFINE_IT

Requests: TypeAlias = Generator[Request, None, None]
# Only a launch is a step, so a loop that has none could never be paused.
_MOST_IDLE_BLOCKS = 10_000


class Host:
    def __init__(
        self, program: Program, launcher: Launcher, values: Mapping[str, Array], watched: str = ""
    ) -> None:
        """`values` has the constants, the variables and the inputs."""
        self.watched = watched
        # The last address of the `watched` name, which outlives its place in the pool.
        self.watched_address: DeviceAddress | None = None
        # The names that have had an address.
        self.made: set[str] = set()
        self._program = program
        self._launcher = launcher
        self._device = launcher.device
        self.addresses: dict[str, DeviceAddress] = {}
        # The node that it is at, and the iterations that are complete.
        self.node: Node | None = None
        self.iteration = 0
        constants = program.constants()
        for name, value in values.items():
            own = value.copy() if name in program.variables else value
            self.addresses[name] = self._device.hold(name, own)
            self.addresses[name].constant = name in constants
        self._lasting = {*values, *program.outputs, ""}
        accesses = {block.id: _accesses(block) for block in program.blocks.values()}
        ends = {block.id: block.end for block in program.blocks.values()}
        self._live_in, live_out = live_sets(accesses, ends, self._lasting)
        self._dying = {b: self._last_uses(accesses[b], live_out[b]) for b in program.blocks}

    def requests(self, iterations: int) -> Requests:
        while self.iteration < iterations:
            has_launched = yield from self._iterate()
            # An iteration that launches nothing changes nothing, so all are like it.
            self.iteration = self.iteration + 1 if has_launched else iterations

    def close(self) -> None:
        self._drop(list(self.addresses))

    def _iterate(self) -> Generator[Request, None, bool]:
        block: Block | None = self._program.entry
        has_launched, idle_blocks = False, 0
        while block:
            for node, dying in zip(block.nodes, self._dying[block.id][1:], strict=False):
                yield from self._run(node)
                self._drop(dying)
            has_launched = has_launched or bool(block.nodes)
            idle_blocks = 0 if block.nodes else idle_blocks + 1
            if idle_blocks > len(self._program.blocks) + _MOST_IDLE_BLOCKS:
                self.node = block.origin
                problem = "it goes round and round without launching a kernel"
                raise OperandError(problem, "Give the loop a way to end.")
            block = yield from self._leave(block)
        return has_launched

    def _last_uses(self, accesses: list[Access], live_out: set[str]) -> list[list[str]]:
        needed, dying = live_out | self._lasting, []
        for reads, writes in reversed(accesses):
            dying.append([name for name in dict.fromkeys((*reads, *writes)) if name not in needed])
            needed.update(dying[-1])
        return dying[::-1]

    def _run(self, node: Node) -> Requests:
        self.node = node
        if node.op in self._program.unsupported:
            raise OperandError("its operator is not supported", DEFINE_IT)
        inputs = [self.addresses[name] if name else None for name in node.inputs]
        may_view = self._program.variables.isdisjoint(node.inputs[:1])
        outputs = yield from self._launcher.node(node, inputs, may_view=may_view)
        self._bind(zip(node.outputs, outputs, strict=False))

    def _leave(self, block: Block) -> Generator[Request, None, Block | None]:
        end, blocks = block.end, self._program.blocks
        args: list[DeviceAddress | None] = []
        if isinstance(end, Switch):
            self.node = blocks[end.targets[0]].origin
            yield Sync()
            index = single_number(end.index, cast(Array, self.addresses[end.index].value))
            target = blocks[end.targets[index]]
        elif isinstance(end, Jump):
            target = blocks[end.target]
            for param, arg in zip(target.params, end.args, strict=True):
                source = self.addresses[arg]
                if arg in self._program.variables and target.origin:
                    args += yield from self._launcher.copy(target.origin, param, source)
                else:
                    args.append(self._device.retain(source))
        else:
            return None
        kept = self._live_in[target.id]
        self._drop([name for name in self.addresses.keys() - self._lasting if name not in kept])
        self._bind(zip(target.params, args, strict=True))
        return target

    def _bind(self, pairs: Iterable[tuple[str, DeviceAddress | None]]) -> None:
        for name, address in pairs:
            if address:
                self._drop([name])
                self.addresses[name] = address
                self.made.add(name)
                if name == self.watched:
                    self.watched_address = address

    def _drop(self, names: Iterable[str]) -> None:
        for name in names:
            if address := self.addresses.pop(name, None):
                self._device.release(address)


def _accesses(block: Block) -> list[Access]:
    """The block's parameters, then its nodes, then its end."""
    return [
        ((), block.params),
        *((node.inputs, node.outputs) for node in block.nodes),
        (read_by(block.end), ()),
    ]
