"""What a task needs of its model in order to be built and distributed."""

from collections import Counter
from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import TypeVar, cast

import numpy as np

from runtime.device.channel import ChannelKind
from runtime.device.control import ControlState
from runtime.device.dynamic_kernel import DynamicKernel, DynamicLaunch
from runtime.device.labels import Label, LabelManager
from runtime.device.memory import DeviceMemory
from runtime.device.stream import Stream
from runtime.device.unknown import UnknownValues
from runtime.errors import OperandError, listing
from runtime.ops.kernel import RandomSource
from runtime.ops.randomness import generator_for
from runtime.sink.sink import Sink

Key = TypeVar("Key")
Resource = TypeVar("Resource")
Kind = TypeVar("Kind", bound=ChannelKind)


@dataclass(frozen=True, slots=True, kw_only=True)
class ModelContext:
    """The model's resources by logical id. Looking up an id that it lacks raises."""

    sink: Sink
    memory: DeviceMemory
    control: ControlState
    label_manager: LabelManager
    streams: Mapping[int, Stream]
    labels: Mapping[int, Label]
    channels: Mapping[str, ChannelKind]
    unknown: UnknownValues
    dynamic_kernels: dict[int, DynamicKernel] = field(default_factory=dict)
    # How often each random kernel has run, and the latest launch of each dynamic one.
    draws: Counter[int] = field(default_factory=Counter)
    dynamic_launches: dict[int, DynamicLaunch] = field(default_factory=dict)

    def stream(self, stream_id: int) -> Stream:
        return _look_up("stream", stream_id, self.streams)

    def label(self, label_id: int) -> Label:
        return _look_up("label", label_id, self.labels)

    def channel_kind(self, kind: type[Kind]) -> Kind:
        return cast(Kind, self.channels[kind.name])

    def random_source(self, index: int, seed: object) -> RandomSource:
        def next_generator() -> "np.random.Generator":
            self.draws[index] += 1
            return generator_for(self.sink.task_name(index), seed, self.draws[index])

        return next_generator


def _look_up(kind: str, key: Key, resources: Mapping[Key, Resource]) -> Resource:
    if key not in resources:
        raise OperandError(f"the model has no {kind} {key!r}", f"It has: {listing(resources)}.")
    return resources[key]
