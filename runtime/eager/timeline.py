"""The simulated clocks of host and device in eager mode, and the latest launches."""

from collections import deque
from dataclasses import dataclass, field, replace

from runtime.device.stream import NEVER
from runtime.eager.address import DeviceAddress
from runtime.eager.kernel_task import QueueKernelTask
from runtime.eager.launches import Launch
from runtime.eager.state import AddressView, LaunchView
from runtime.ops.cost import Profile

KEPT_LAUNCHES = 200


@dataclass(slots=True)
class Timeline:
    profile: Profile
    host_us: float = 0.0
    device_us: float = 0.0
    launches: int = 0
    syncs: int = 0
    is_synced: bool = True
    # Views rather than tasks, which would keep freed tensors alive.
    recent: deque[LaunchView] = field(default_factory=lambda: deque(maxlen=KEPT_LAUNCHES))

    @property
    def now(self) -> float:
        return max(self.host_us, self.device_us)

    def sync(self) -> None:
        if not self.is_synced:
            self.host_us = self.now + self.profile.readback_us
            self.syncs += 1
            self.is_synced = True

    def launched(self, failed: int | None) -> list[LaunchView]:
        """The latest launches, of which those behind a failed one were dropped."""
        views = []
        for view in self.recent:
            if failed is None or view.index < failed:
                views.append(replace(view, status="done"))
            else:
                views.append(replace(view, status="failed" if view.index == failed else "dropped"))
        return views

    def is_blocked(self, launch: Launch) -> bool:
        return _released(launch) == NEVER

    def forecast(self, launch: Launch) -> LaunchView:
        """How `launch` would go if it were pushed now."""
        task, context = launch.task, launch.task.context
        start = max(self.host_us + self.profile.host_launch_us, self.device_us)
        start = start if self.is_blocked(launch) else max(start, _released(launch))
        return LaunchView(
            index=self.launches,
            kind=task.kind,
            op=task.node.op,
            name=task.node.name,
            stream=context.stream.id,
            status="next",
            after_sync=self.is_synced and self.launches > 0,
            start_us=start,
            end_us=start + launch.device_us,
            inputs=[_address_view(address) for address in context.input_addrs if address],
            outputs=[_address_view(address) for address in context.output_addrs if address],
        )

    def launch(self, launch: Launch) -> None:
        self.recent.append(view := self.forecast(launch))
        self.host_us += self.profile.host_launch_us
        self.device_us = view.end_us
        self.launches += 1
        self.is_synced = False
        if isinstance(launch.task, QueueKernelTask):
            launch.task.end_us = view.end_us


def _released(launch: Launch) -> float:
    gate = launch.task.command.gate if isinstance(launch.task, QueueKernelTask) else None
    return gate() if gate else 0.0


def _address_view(address: DeviceAddress) -> AddressView:
    placement = address.storage.placement if address.storage else None
    is_sized = address.type.is_static
    return AddressView(
        name=address.name,
        dtype=address.type.dtype.name,
        shape=list(address.type.dims) if is_sized else None,
        address=placement.address if placement else None,
        size=address.type.nbytes if is_sized else None,
        contiguous=address.contiguous,
    )
