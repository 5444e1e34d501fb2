"""Random sound jobs in graph JSON, with the outputs that plain NumPy gives for them."""

import random

import numpy as np

from tests.support.documents import body, constant, graph_json, node, tensor

# Every group size divides both axes. Integers wrap alike in any order, so results are exact.
SHAPE = (12, 12)
REDUCTIONS = {"sum": np.sum, "max": np.max, "min": np.min, "prod": np.prod}
LOCAL = {"Add": np.add, "Sub": np.subtract, "Max": np.maximum}


def random_job(seed):
    """Each rank's document, the inputs and the outputs."""
    rng = random.Random(seed)
    ranks = rng.randint(2, 4)
    groups = {name: rng.sample(range(ranks), rng.randint(1, ranks)) for name in ("a", "b")}
    arrays = np.random.default_rng(seed).integers(-9, 9, (ranks, *SHAPE))
    nodes, names, evaluate = _block(rng, groups | {"world": list(range(ranks))}, "x", 8, 1)
    outputs, values = rng.sample(names[1:], 3), evaluate(list(arrays))
    tensors = {"x": tensor(SHAPE, "int64"), "shape": constant(SHAPE, "int64")}
    tensors |= {f"n{number}": constant(number, "int64") for number in range(5)}
    tensors |= {f"rows{size}": constant([size, 1], "int64") for size in range(1, 5)}
    tensors["stacked"] = constant((-1, *SHAPE), "int64")
    declared = {name: {"ranks": members} for name, members in groups.items()}
    return (
        [graph_json(tensors, "x", " ".join(outputs), *own, groups=declared) for own in nodes],
        {f"rank_{rank}/x": array for rank, array in enumerate(arrays)},
        {f"rank_{rank}/{name}": values[name][rank] for rank in range(ranks) for name in outputs},
    )


def _block(rng, groups, source, length, depth):
    """Each rank's nodes, the values' names, and a function from `source` to all the values."""
    nodes, names, steps = [[] for _ in groups["world"]], [source], []
    for position in range(length):
        made, x, y = f"{source}_{position}", rng.choice(names), rng.choice(names)
        group = rng.choice(list(groups))
        if depth and rng.random() < 0.15:
            members, (own, compute) = groups["world"], _loop(rng, groups, x, made)
        else:
            members = groups[group]
            own, compute = _step(rng, {"group": group}, len(members), x, y, made)
        for rank, listed in enumerate(nodes):
            listed += own[members.index(rank)] if rank in members else [node("Identity", x, made)]
        names.append(made)
        steps.append((made, x, y, members, compute))

    def evaluate(arrays):
        values = {source: arrays}
        for made, x, y, members, compute in steps:
            results = compute(*(np.array([values[name][r] for r in members]) for name in (x, y)))
            by_rank = dict(enumerate(values[x])) | dict(zip(members, results, strict=True))
            values[made] = list(by_rank.values())
        return values

    return nodes, names, evaluate


def _loop(rng, groups, x, made):
    trips = rng.randint(0, 3)
    nodes, names, evaluate = _block(rng, groups, f"{made}v", 3, 0)

    def compute(arrays, _):
        for _ in range(trips):
            arrays = evaluate(list(arrays))[names[-1]]
        return arrays

    bodies = (body(f"i c {names[0]}", f"c {names[-1]}", *own) for own in nodes)
    operands = {"inputs": [f"n{trips}", "", x]}
    return [[node("Loop", "", made, body=own) | operands] for own in bodies], compute


def _step(rng, group, size, x, y, made):
    """Each member's nodes, and a function from the members' `x` and `y` to their results."""
    how, root, part = rng.choice(list(REDUCTIONS)), rng.randrange(size), f"{made}p"
    reduction = {rng.choice(["op", "reduction"]): how}

    def total(arrays):
        return REDUCTIONS[how](arrays, axis=0)

    def all_do(*nodes):
        return [list(nodes)] * size

    match rng.randrange(10):
        case 0:
            call = node("AllReduce", f"{x} {y}", f"{part} {made}", **group, **reduction)
            return all_do(call), lambda _, ys: [total(ys)] * size
        case 1:
            nodes = all_do(
                node("AllGather", x, part, **group),
                node("Reshape", f"{part} stacked", f"{made}s"),
                node("Gather", f"{made}s n{root}", made),
            )
            return nodes, lambda xs, _: [xs[root]] * size
        case 2:
            call = node("ReduceScatter", x, part, **group, **reduction)
            nodes = all_do(call, node("Tile", f"{part} rows{size}", made))
            return nodes, lambda xs, _: [np.tile(p, (size, 1)) for p in np.split(total(xs), size)]
        case 3:
            call = node("Broadcast", x, made, **group, **{rng.choice(["root", "root_rank"]): root})
            return all_do(node("Barrier", "", "", **group), call), lambda xs, _: [xs[root]] * size
        case 4:
            call = node("Reduce", x, made, **group, **reduction, dest_rank=root)
            return all_do(call), lambda xs, _: [*xs[:root], total(xs), *xs[root + 1 :]]
        case 5:
            split, concat = rng.choice([0, 1, -1]), rng.choice([0, 1, -2])

            def exchange(xs, _):
                received = zip(*(np.split(array, size, split) for array in xs), strict=True)
                return [np.concatenate(parts, concat).reshape(SHAPE) for parts in received]

            call = node("AlltoAll", x, part, **group, split_dim=split, concat_dim=concat)
            return all_do(call, node("Reshape", f"{part} shape", made)), exchange
        case 6 if size > 1:
            nodes, tag = all_do(node("Identity", x, made)), rng.randrange(2)
            sender = rng.choice([member for member in range(size) if member != root])
            nodes[sender] = [node("Send", x, made, **group, peer=root, tag=tag)]
            stated = {"dtype": "int64", "shape": SHAPE}
            nodes[root] = [node("Receive", "", made, **group, **stated, peer=sender, sr_tag=tag)]
            return nodes, lambda xs, _: [*xs[:root], xs[sender], *xs[root + 1 :]]
    op = rng.choice(list(LOCAL))
    return all_do(node(op, f"{x} {y}", made)), LOCAL[op]
