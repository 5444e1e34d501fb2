"""Feeds the records of a capture to the engine of PyTorch's stream sanitizer."""

from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import nullcontext
from functools import partial
from time import process_time
from typing import Any
from unittest.mock import patch

from runtime.gc_pause import gc_paused

_Hook = Callable[[], object]


def _hooks(records: Iterable[dict[str, Any]]) -> Iterator[_Hook]:
    """The calls that the sanitizer's trace hooks and its dispatch mode would make."""
    from torch.cuda._sanitizer import EventHandler

    handler, addresses, events = EventHandler(), {}, set()
    for record in records:
        match record:
            case {"type": "stream", "id": stream} if stream:
                yield partial(handler._handle_stream_creation, stream)
            case {"type": "block", "id": block, "address": address}:
                addresses[block] = address
                yield partial(handler._handle_memory_allocation, address)
            case {"type": "free", "block": block}:
                yield partial(handler._handle_memory_deallocation, addresses[block])
            case {"type": "record", "event": event, "stream": stream}:
                if event not in events:
                    events.add(event)
                    yield partial(handler._handle_event_creation, event)
                yield partial(handler._handle_event_record, event, stream)
            case {"type": "wait", "event": event, "stream": stream}:
                yield partial(handler._handle_event_wait, event, stream)
            case {"type": "op", "name": name, "stream": stream}:
                read, written = ({addresses[o[0]] for o in record[s]} for s in ("reads", "writes"))
                aliases = {address: ["self"] for address in read | written}
                operands = read - written, written, written
                yield partial(handler._handle_kernel_launch, stream, *operands, name, aliases)


def _no_frames(*_: object, **__: object) -> list[object]:
    return []


def _feed(hooks: list[_Hook]) -> float:
    began = process_time()
    for hook in hooks:
        if hook():
            raise RuntimeError("The sanitizer finds a race.")
    return 1000 * (process_time() - began)


def sanitizer_ms(records: Iterable[dict[str, Any]], *, has_stacks: bool) -> float:
    """The time of those calls alone. As in a check, garbage is not collected meanwhile."""
    hooks = list(_hooks(records))
    # It walks the stack at each launch and allocation. A new thread's is always equally deep.
    no_walk = patch("traceback.StackSummary.extract", _no_frames)
    with nullcontext() if has_stacks else no_walk, gc_paused(), ThreadPoolExecutor(1) as thread:
        return thread.submit(_feed, hooks).result()
