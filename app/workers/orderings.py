"""The work behind `why`. It runs in a worker."""

from app.storage.records import RunOptions
from app.workers.analyses import Start
from app.workers.messages import CheckRef
from app.workers.workspace import Workspace, read_inputs
from runtime.checker.why.answers import EventRole, Ordering, Sharing
from runtime.checker.why.events import role_of
from runtime.checker.why.ordering import Orders
from runtime.checker.why.sharing import sharing_of
from runtime.errors import InputError


def ordering(workspace: Workspace, ref: CheckRef, first: int, second: int) -> Ordering:
    return orders_of(workspace, ref).between(first, second)


def ordered_start(
    workspace: Workspace, ref: CheckRef, first: int, second: int, order: int
) -> Start:
    if not (schedules := ordering(workspace, ref, first, second).schedules):
        problem = "no schedule is known for each order"
        raise InputError(f"Tasks {first} and {second}", problem, "Give two that are unordered.")
    choices = sorted(schedules[order].choices or (), key=lambda choice: choice.step)
    return Start(RunOptions(choices=choices), schedules[order].step)


def event_role(workspace: Workspace, ref: CheckRef, event: int) -> EventRole:
    return role_of(workspace.checker(ref), event)


def sharing(workspace: Workspace, ref: CheckRef, name: str) -> Sharing:
    return sharing_of(orders_of(workspace, ref), workspace.checker(ref).plain, name)


def orders_of(workspace: Workspace, ref: CheckRef) -> Orders:
    return Orders(workspace.sink(ref.sink), read_inputs(ref.inputs), workspace.report_step)
