"""Jobs with the groups of tensor and data parallelism: one sink document for each rank."""

from tests.support.documents import kernel, sink_json, task, tensor
from tests.support.random_jobs import collective


def grid_job(width, height, skips=()):
    """Each rank reduces along its row, down its column, then along its row again.

    The ranks in `skips` make no call.
    """
    documents = []
    for rank in range(width * height):
        row, column = divmod(rank, width)
        groups = {
            f"tp{row}": {"ranks": list(range(row * width, (row + 1) * width))},
            f"dp{column}": {"ranks": list(range(column, width * height, width))},
        }
        order = [] if rank in skips else [*groups, f"tp{row}"]
        calls = [collective("all_reduce", "x", "x", group=group) for group in order]
        tasks = kernel("Neg", "x", "x"), *calls
        documents.append(sink_json({"x": tensor(value=1)}, *tasks, groups=groups))
    return documents


def late_job(ranks=3):
    """Rank 1 posts at 30 µs, the others at 10. The call takes 20. A kernel runs until 35."""
    tensors = {name: tensor(value=1) for name in "xy"}
    return [
        sink_json(
            tensors,
            kernel("Neg", "x", "x", cost_us=30 if rank == 1 else 10),
            collective("all_reduce", "x", "x", cost_us=20),
            task("event_record", event=0),
            kernel("Abs", "y", "y", 1, cost_us=35),
            task("event_wait", 1, event=0, keep=True),
            task("event_reset", 1, event=0),
        )
        for rank in range(ranks)
    ]
