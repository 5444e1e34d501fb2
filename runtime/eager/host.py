"""Walks a program's blocks on the host, and drops each value after its last use."""

from collections.abc import Generator, Iterable, Mapping
from typing import TypeAlias

import numpy as np

from runtime.eager.address import DeviceAddress
from runtime.eager.launches import Launcher, Request, Sync
from runtime.graph.blocks import Block, Jump, Program, Switch
from runtime.graph.liveness import Access, live_sets
from runtime.graph.model import Node
from runtime.graph.types import Array, ValueType

Requests: TypeAlias = Generator[Request, None, None]


class Host:
    def __init__(self, program: Program, launcher: Launcher, values: Mapping[str, Array]) -> None:
        """`values` has the constants, the variables and the inputs."""
        self._program = program
        self._launcher = launcher
        self._device = launcher.device
        self.addresses: dict[str, DeviceAddress] = {}
        # The node that it is at, and the iterations that are complete.
        self.node: Node | None = None
        self.iteration = 0
        constants = program.constants()
        for name, value in values.items():
            storage = self._device.storage(value.nbytes)
            value = value.copy() if name in program.variables else value
            address = DeviceAddress(
                name, ValueType.of(value), value, storage, constant=name in constants
            )
            self.addresses[name] = self._device.retain(address)
        self._lasting = {*values, *program.outputs, ""}
        accesses = {block.id: _accesses(block) for block in program.blocks.values()}
        ends = {block.id: block.end for block in program.blocks.values()}
        self._live_in, live_out = live_sets(accesses, ends, self._lasting)
        self._dying = {b: self._last_uses(accesses[b], live_out[b]) for b in program.blocks}

    def requests(self, iterations: int) -> Requests:
        for _ in range(iterations):
            block: Block | None = self._program.entry
            while block:
                for node, dying in zip(block.nodes, self._dying[block.id][1:], strict=False):
                    yield from self._run(node)
                    self._drop(dying)
                block = yield from self._leave(block)
            self.iteration += 1

    def close(self) -> None:
        self._drop(list(self.addresses))

    def _last_uses(self, accesses: list[Access], live_out: set[str]) -> list[list[str]]:
        needed, dying = live_out | self._lasting, []
        for reads, writes in reversed(accesses):
            dying.append([name for name in dict.fromkeys((*reads, *writes)) if name not in needed])
            needed.update(dying[-1])
        return dying[::-1]

    def _run(self, node: Node) -> Requests:
        self.node = node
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
            target = blocks[end.targets[int(np.asarray(self.addresses[end.index].value).item())]]
        elif isinstance(end, Jump):
            target = blocks[end.target]
            for param, arg in zip(target.params, end.args, strict=True):
                if arg in self._program.variables and target.origin:
                    args += yield from self._launcher.copy(
                        target.origin, param, self.addresses[arg]
                    )
                else:
                    args.append(self._device.retain(self.addresses[arg]))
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

    def _drop(self, names: Iterable[str]) -> None:
        for name in names:
            if address := self.addresses.pop(name, None):
                self._device.release(address)


def _accesses(block: Block) -> list[Access]:
    """The block's parameters, then its nodes, then its end."""
    end = block.end
    at_end = end.args if isinstance(end, Jump) else (end.index,) if isinstance(end, Switch) else ()
    return [
        ((), block.params),
        *((node.inputs, node.outputs) for node in block.nodes),
        (at_end, ()),
    ]
