"""The values of collectives and transfers, which ranks exchange through their broker."""

import ctypes
import sys
import threading
from collections import Counter
from collections.abc import Callable, Hashable
from functools import reduce
from typing import Any

import torch
from torch import Tensor

from ..collectives import Call
from ..sources import user_line
from ..writer import Writer
from .memory import View, unobserved

_REDUCTIONS: dict[str, Callable[[Tensor, Tensor], Tensor]] = {
    "prod": torch.mul,
    "min": torch.minimum,
    "max": torch.maximum,
    "band": torch.bitwise_and,
    "bor": torch.bitwise_or,
    "bxor": torch.bitwise_xor,
}
# A script that goes on with wrong values may never end.
_MOST_UNREAL_CALLS = 1000
_MOST_OPERATORS_AFTER = 50_000
_RUNAWAY = "The script ran on for too long after a call whose values were not real."


class Exchange:
    def __init__(self, writer: Writer, broker: Any) -> None:
        self._writer = writer
        self._broker = broker
        self._lock = threading.Lock()
        self._sequences: Counter[Hashable] = Counter()
        self._unreal_calls = 0

    def post(self, call: Call) -> Callable[[], None]:
        """Offer the call's inputs. The result waits for its peers', and fills its outputs."""
        name, rank, size = call.group.group_name, call.group.rank(), call.group.size()
        ends = (rank, call.peer) if call.op == "send" else (call.peer, rank)
        channel = (name, ends) if call.is_transfer else (name,)
        self._sequences[channel, call.is_transfer and call.op] += 1
        number = self._sequences[channel, call.is_transfer and call.op]
        kind = "transfer" if call.is_transfer else call.op
        terms = kind, call.count, call.dtype, call.reduction, call.root
        with unobserved():
            own = terms, [_to_bytes(piece) for piece in _pieces(call)]
        if self._broker and call.op != "recv":
            with self._lock:
                self._broker.send(
                    ("put", (channel, number, rank), own, 1 if call.op == "send" else size)
                )
        senders = [call.peer] if call.op == "recv" else range(size)
        line = user_line()

        def complete() -> None:
            if call.op == "send":
                return
            posts = self._fetch([(channel, number, sender) for sender in senders])
            is_real = size == 1 or (posts is not None and all(post[0] == terms for post in posts))
            pieces = [post[1] for post in (posts if posts and is_real else [own] * len(senders))]
            with unobserved():
                is_filled = _fill(call, [[_to_tensor(*piece) for piece in one] for one in pieces])
            if not is_real or not is_filled:
                self._note_unreal(f"The values of {call.op} at {line}", posts is not None)

        return complete

    def _fetch(self, keys: list[Any]) -> list[Any] | None:
        if not self._broker:
            return None
        with self._lock:
            self._broker.send(("get", keys))
            posts: list[Any] | None = self._broker.recv()
        return posts

    def _note_unreal(self, subject: str, peers_came: bool) -> None:
        writer = self._writer
        if not self._broker:
            writer.notice("No collective's values were real: only `--ranks` joins stand-in ranks.")
            return
        reason = "its peers' calls differ" if peers_came else "its peers did not come"
        text = f"{subject} were not real: {reason}, so the rank went on with its own."
        writer.notice(text)
        self._unreal_calls += 1
        if self._unreal_calls == 1:
            sys.stderr.write(f"Notice: Rank {torch.distributed.get_rank()}: {text}\n")
            bound = writer.operators + _MOST_OPERATORS_AFTER
            if writer.max_operators is None or bound < writer.max_operators:
                writer.max_operators, writer.limit_message = bound, _RUNAWAY
        if self._unreal_calls == _MOST_UNREAL_CALLS:
            writer.stop(_RUNAWAY)


def _pieces(call: Call) -> list[Tensor]:
    if call.input_splits is None:
        return call.inputs
    (whole,), size = call.inputs, call.group.size()
    return list(whole.split(call.input_splits) if call.input_splits else whole.tensor_split(size))


def _to_bytes(tensor: Tensor) -> tuple[str, bytes]:
    dense = tensor.contiguous()
    return str(dense.dtype).removeprefix("torch."), ctypes.string_at(dense.data_ptr(), dense.nbytes)


def _to_tensor(name: str, data: bytes) -> Tensor:
    dtype = getattr(torch, name)
    return torch.frombuffer(bytearray(data), dtype=dtype) if data else torch.empty(0, dtype=dtype)


def _fill(call: Call, ranks: list[list[Tensor]]) -> bool:
    """Whether the pieces of each rank made up the call's outputs."""
    results = _results(call, ranks) if call.outputs else []
    if [result.numel() for result in results] != [output.numel() for output in call.outputs]:
        return False
    for output, result in zip(call.outputs, results, strict=True):
        View(output).tensor().copy_(result.view(output.shape))
    return True


def _results(call: Call, ranks: list[list[Tensor]]) -> list[Tensor]:
    rank, size = call.group.rank(), call.group.size()
    # Whether one tensor holds the parts of all ranks, rather than a list.
    is_packed = len(call.inputs) == len(call.outputs)
    columns = [list(column) for column in zip(*ranks, strict=False)]
    match call.op:
        case "recv":
            return ranks[0]
        case "broadcast":
            return ranks[call.root]
        case "scatter":
            return ranks[call.root][rank : rank + 1]
        case "all_gather" | "gather":
            return [torch.cat(column) for column in columns] if is_packed else columns[0]
        case "all_to_all":
            return columns[rank] if call.input_splits is None else [torch.cat(columns[rank])]
        case "reduce_scatter" if is_packed:
            columns = [[part.tensor_split(size)[rank] for part in column] for column in columns]
        case "reduce_scatter":
            columns = [columns[rank]]
    totals = [reduce(_REDUCTIONS.get(call.reduction, torch.add), column) for column in columns]
    return [total / size for total in totals] if call.reduction == "avg" else totals
