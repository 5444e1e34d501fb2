"""Exports the cases named more_*, with MindSpore's own outputs. It needs mindspore 2.10."""

import sys
from pathlib import Path

import mindspore as ms
import numpy as np
from mindspore import mint, nn, ops

rng = np.random.default_rng(0)


def floats(*shape):
    return rng.standard_normal(shape).astype(np.float32)


class Arithmetic(nn.Cell):
    def __init__(self):
        super().__init__()
        self.layers = nn.CellList(
            [nn.SiLU(), nn.HSigmoid(), nn.ELU(), nn.LeakyReLU(), nn.PReLU(4), nn.GELU(False)]
        )

    def construct(self, x, y, i):
        size = ops.abs(x) + 1
        mask = ops.logical_and(x >= y, ops.logical_not(x <= -1))
        results = [layer(x) for layer in self.layers]
        results += [-x, ops.exp(x), ops.log(size), ops.sqrt(size), ops.rsqrt(size), ops.square(x)]
        results += [
            ops.erf(x),
            ops.floor(x),
            ops.Softplus()(x),
            ops.maximum(x, y),
            ops.minimum(x, y),
        ]
        results += [
            size**y,
            x**2,
            x // 0.7,
            x % 0.7,
            i // 3,
            i % -3,
            i / 2,
            i != 2,
            x < 0.5,
            i > 0.5,
        ]
        results += [mint.clamp(x, -0.5, 0.5), mint.add(x, y, alpha=2), mint.sub(x, y, alpha=3)]
        return (*results, ops.select(mask, x, y), ops.masked_fill(x, mask, 9.0), 1 - x)


class Reductions(nn.Cell):
    def construct(self, x):
        mask = x > -1
        results = [ops.ReduceMax()(x, 1), ops.ReduceMin(True)(x, (0, 2)), x.max(), x.min()]
        results += [ops.ReduceAll()(mask, 2), ops.ReduceAny()(mask), mint.mean(x, (1,), True)]
        results += [ops.Argmin(1)(x), *ops.ArgMaxWithValue(2)(x), *ops.TopK()(x, 2), x.argmax(1)]
        results += [ops.CumSum(True, True)(x, 1), ops.log_softmax(x, 1), x.sum(axis=(0, 1))]
        return (*results, mint.matmul(x, x.swapaxes(1, 2)), ops.BatchMatMul(False, True)(x, x))


class Shapes(nn.Cell):
    def construct(self, x, i):
        results = [x[1], x[:, ::-1], x[..., -1], x[None, :, None, 1], x[:, -2:, ::2]]
        results += [ops.stack([x, -x], 1), *ops.unstack(x, 1), ops.squeeze(x[:1]), x.flatten()]
        results += [ops.tile(x, (2, 1, 1, 2)), ops.broadcast_to(x[:, :1], (2, 5, -1))]
        results += [
            ops.slice(x, (0, 1, 1), (2, -1, 2)),
            ops.gather_elements(x, 2, i),
            ops.tril(x, 1),
        ]
        results += [ops.Pad(((0, 0), (1, 0), (0, 2)))(x), ops.pad(x, (1, 2, 0, 1), value=7.0)]
        results += [ops.pad(x, (1, 2), "reflect"), ops.one_hot(i, 4, 1.0, 0.0, 1), ops.nonzero(i)]
        return (
            *results,
            ops.zeros((2, 3), ms.float32) + x[0, 0, 0],
            ops.range(1, 9, 3),
            ops.ones_like(x),
        )


class Images(nn.Cell):
    def __init__(self):
        super().__init__()
        self.layers = nn.CellList(
            [
                nn.Conv2d(4, 2, 3, 2, "pad", (1, 0, 2, 1), has_bias=True),
                nn.Conv2d(4, 4, 2, 2, "same", group=2),
                nn.Conv2d(4, 2, 3, 1, "valid", dilation=2),
                nn.Conv2dTranspose(4, 2, 3, 2),
                nn.Conv2dTranspose(4, 2, 4, 2, "pad", 1),
                nn.Conv2dTranspose(4, 2, 2, 3, "valid"),
                nn.MaxPool2d(3, 2, "pad", 1),
                nn.MaxPool2d(2, 2, "same"),
                nn.AvgPool2d(3, 2, "same"),
                nn.AdaptiveAvgPool2d((3, 2)),
                nn.AdaptiveAvgPool2d(1),
                nn.GroupNorm(2, 4),
            ]
        )
        self.line = nn.Conv1d(4, 3, 3)

    def construct(self, x):
        results = [layer(x) for layer in self.layers]
        for corners, centres in ((False, False), (True, False), (False, True)):
            results.append(ops.ResizeBilinearV2(corners, centres)(x, (10, 4)))
        nearest = ops.interpolate(x, (10, 4), mode="nearest")
        return (*results, nearest, self.line(x[:, :, 0]))


class Recurrent(nn.Cell):
    def __init__(self):
        super().__init__()
        self.lstm = nn.LSTM(3, 4, 2, bidirectional=True)

    def construct(self, x):
        y, (h, c) = self.lstm(x)
        return y, h, c


class Jumps(nn.Cell):
    def __init__(self):
        super().__init__()
        self.calls = ms.Parameter(np.zeros(1, np.float32), "calls")
        self.layers = nn.CellList([nn.Dense(3, 3), nn.Tanh(), nn.Dense(3, 3)])

    def construct(self, x, n):
        i = n * 0
        while i < 10:
            i += 1
            if i == 2:
                continue
            if i > n:
                break
            if i % 2 == 0:
                x = ops.tanh(x)
                ops.assign_add(self.calls, ops.ones(1, ms.float32))
            else:
                x = x + self.calls
        for k in range(int(n)):
            x = x * 0.5 + k
        if x.sum() > 12:
            return x, i
        return self.layers[n % 3](x), -i


class InPlace(nn.Cell):
    def __init__(self):
        super().__init__()
        self.total = ms.Parameter(np.ones(3, np.float32), "total")

    def construct(self, x, n):
        i, y = n * 0, x + 1
        while i < n:
            i += 1
            y *= 2
            y -= x
            y /= 1.5
            if i > 1:
                y += 1
        self.total += y
        z = y * 3
        z[1] = 5
        z //= 2
        z %= 2
        return y, z, self.total * 1


class Optimizers(nn.Cell):
    def __init__(self):
        super().__init__()
        makers = [
            lambda w: nn.AdamWeightDecay(w, 0.05, weight_decay=0.1),
            lambda w: nn.RMSProp(w, 0.05, 0.8, 0.5, 0.01),
            lambda w: nn.RMSProp(w, 0.05, 0.8, 0.5, 0.01, centered=True),
            lambda w: nn.Adagrad(w, 0.1, 0.05),
            lambda w: nn.Adagrad(w, 0.1, 0.05, update_slots=False),
            lambda w: nn.Adadelta(w, 0.5, epsilon=0.01),
            lambda w: nn.AdaMax(w, 0.05),
            lambda w: nn.FTRL(w, learning_rate=0.05, l1=0.1, l2=0.2),
            lambda w: nn.ProximalAdagrad(w, learning_rate=0.05, l1=0.1, l2=0.2),
            lambda w: nn.Adam(w, 0.05, use_amsgrad=True),
            lambda w: nn.Adam(w, 0.05, use_nesterov=True, use_offload=True),
        ]
        self.weights = parameters(len(makers), 4)
        self.optimizers = nn.CellList(
            [make([weight]) for make, weight in zip(makers, self.weights, strict=True)]
        )
        self.others = parameters(8, 4, name="other")

    def construct(self, gradient):
        for optimizer in self.optimizers:
            optimizer((gradient,))
        a, b, c, d, e, f, g, h = self.others
        ops.ApplyGradientDescent()(a, 0.1, gradient)
        ops.ApplyProximalGradientDescent()(b, 0.1, 0.5, 0.2, gradient)
        ops.ApplyAdagradV2(0.1)(c, d, 0.1, gradient)
        ops.ApplyAddSign()(e, f, 0.1, 1.5, 0.9, 0.8, gradient)
        ops.ApplyPowerSign()(g, h, 0.1, 1.5, 0.9, 0.8, gradient)
        return ops.stack([weight + 0 for weight in self.weights + self.others])


class Scatters(nn.Cell):
    def __init__(self):
        super().__init__()
        self.tables = parameters(4, 4, 2)

    def construct(self, i, rows):
        a, b, c, d = self.tables
        ops.ScatterUpdate()(a, i[1:], rows[1:])
        ops.ScatterAdd()(a, i, rows)
        ops.ScatterDiv()(a, i, rows)
        ops.ScatterMax()(a, i, rows)
        ops.ScatterNdMul()(b, i[:, None], rows)
        ops.ScatterNdSub()(b, i[:, None], rows)
        ops.ScatterNdMin()(b, i[:, None], rows)
        ops.IndexAdd(0)(c, i, rows)
        d[-1, 1] = rows[0, 0]
        d[0] += 2
        local = c * 2
        local[1:3] = rows[0]
        along = ops.tensor_scatter_elements(local, ops.stack([i, 3 - i], 1), rows, 0, "add")
        return a + 0, b + 0, c + 0, d + 0, along, ops.ScatterNd()(i[:, None], rows, (4, 2))


class Views(nn.Cell):
    def __init__(self):
        super().__init__()
        self.table = ms.Parameter(floats(4, 3), "table")

    def construct(self, x):
        y = x * 2
        views = [mint.transpose(y, 0, 1), mint.select(y, 0, 1), mint.chunk(y, 3)[1], y.contiguous()]
        views += [mint.unbind(y, 1)[2], mint.permute(mint.narrow(y, 0, -3, 2), (1, 0))]
        views += [mint.transpose(self.table, 0, 1), y.reshape(12), ops.Identity()(y)]
        y.add_(x)
        ops.assign_add(self.table, x)
        return (*[view + 1 for view in views], y)


class AddRepeatedly(nn.Cell):
    def construct(self, target, x, n):
        i = n * 0
        while i < n:
            if i > 0:
                target.add_(x)
            target.mul_(1.5)
            i = i + 1
        return x * 3


class References(nn.Cell):
    def __init__(self):
        super().__init__()
        self.add = AddRepeatedly()

    def construct(self, x, n):
        y, z = x * 2, x * 5
        view = mint.transpose(y, 0, 1)
        first = self.add(y, x, n)
        second = self.add(z, y + 0, n)
        return view + 0, y + 0, z + 0, first, second


class Half(nn.Cell):
    def __init__(self):
        super().__init__()
        self.batch_norm = nn.BatchNorm2d(4).set_train()
        self.gain = ms.Tensor(floats(3))

    def construct(self, x):
        results = [*ops.LayerNorm(-1, -1)(x, self.gain, self.gain), ops.group_norm(x + 3000, 2)]
        results += [self.batch_norm(x), self.batch_norm.moving_variance + 0, x // 0.1, x % 0.7]
        return (*results, ops.AdaptiveAvgPool2D((2, 2))(x * 0 + 60000))


class Edges(nn.Cell):
    def construct(self, x, infinite, amounts, small, large):
        results = [ops.PadV3(mode, False)(x, (1, 0, 2, 3)) for mode in ("reflect", "circular")]
        results += [ops.PadV3("reflect")(x[..., :5], (-3, 3, 3, -2)), x[:, :, -99::-1]]
        results += [ops.PadV3("constant", False)(x, amounts, ms.Tensor(2.0))]
        results += [ops.ResizeNearestNeighborV2()(x, (46, 2)), ops.ReduceSum()(x.max(), 0)]
        results += [ops.ResizeNearestNeighborV2(False, True)(x, (41, 3))]
        results += [ops.ResizeNearestNeighbor((9, 4), False, True)(x)]
        results += [ops.AdaptiveAvgPool2D((3, None))(infinite), ops.MaxPool(2, 2)(infinite)]
        results += [ops.AvgPool(2, 2, "same")(infinite), ops.ResizeBilinearV2()(infinite, (8, 7))]
        results += [small[:, None] // small, large == 2.0**24, (small > 0) < (small > -3)]
        return tuple(results)


class Division(nn.Cell):
    def construct(self, x, y, i):
        results = [x // y, x % y, 1.0 % x, ops.Mod()(x, y), ops.Mod()(i, i[::-1]), i // 0.1]
        for mode in ("floor", "trunc"):
            results += [ops.div(x, y, rounding_mode=mode), ops.div(i, i[::-1], rounding_mode=mode)]
        return tuple(results)


def parameters(count, *shape, name="weight"):
    values = (np.abs(floats(*shape)) + 0.5 for _ in range(count))
    return ms.ParameterTuple(ms.Parameter(value, f"{name}{n}") for n, value in enumerate(values))


def edge_inputs():
    infinite = floats(1, 1, 4, 5)
    infinite[..., :2, :2], infinite[..., 3, 3] = -np.inf, np.inf
    integers = np.int32([1, 0, 2, 3]), np.int8([1, -2, 3, 127, -128]), np.int32([2**24 + 1, 3])
    return floats(1, 1, 14, 6), infinite, *integers


def trainer(optimizer):
    network = nn.SequentialCell(
        *(nn.Conv2d(2, 3, 3), nn.BatchNorm2d(3), nn.Tanh(), nn.MaxPool2d(2, 2)),
        *(nn.Conv2d(3, 2, 2, 2, "valid"), nn.Sigmoid(), nn.Flatten(), nn.Dense(8, 3)),
    )
    loss = nn.WithLossCell(network, nn.SoftmaxCrossEntropyWithLogits(True, "mean"))
    return nn.TrainOneStepCell(loss, optimizer(network.trainable_params())).set_train()


def batches():
    return [(floats(4, 2, 8, 8), rng.integers(0, 3, 4, np.int32)) for _ in range(4)]


CASES = {
    "arithmetic": lambda: (
        Arithmetic(),
        [(floats(3, 4), floats(3, 4), rng.integers(-7, 8, 6, np.int32))],
    ),
    "reductions": lambda: (Reductions(), [(floats(2, 3, 4),)]),
    "shapes": lambda: (Shapes(), [(floats(2, 3, 4), rng.integers(0, 4, (2, 3, 2), np.int32))]),
    "images": lambda: (Images(), [(floats(1, 4, 7, 6),)]),
    "lstm": lambda: (Recurrent(), [(floats(5, 2, 3),)]),
    "jumps": lambda: (Jumps(), [(floats(2, 3), np.array(n, np.int32)) for n in (0, 1, 2, 4, 12)]),
    "in_place": lambda: (InPlace(), [(floats(3), np.array(n, np.int32)) for n in (0, 1, 3)]),
    "optimizers": lambda: (Optimizers(), [(floats(4),) for _ in range(3)]),
    "scatters": lambda: (Scatters(), [(np.int32(i), floats(3, 2)) for i in ([1, 1, 3], [2, 0, 2])]),
    "views": lambda: (Views(), [(floats(4, 3),) for _ in range(2)]),
    "references": lambda: (References(), [(floats(2, 3), np.array(n, np.int32)) for n in (3, 0)]),
    "half": lambda: (Half(), [((floats(2, 4, 3, 3) * 300).astype(np.float16),)]),
    "edges": lambda: (Edges(), [edge_inputs()]),
    "division": lambda: (
        Division(),
        [(*np.float32([[1, -7, 6, 1e10, 5, 1], [0.1, 2, 0.2, 3, np.inf, 0]]), np.int32([2, -7]))],
    ),
    "sgd": lambda: (trainer(lambda weights: nn.SGD(weights, 0.3, 0.9, 0.1, 0.01)), batches()),
    "adam": lambda: (trainer(lambda weights: nn.Adam(weights, 0.05)), batches()),
}


def export(name):
    network, executions = CASES[name]()
    folder = Path(__file__).with_name(f"more_{name}")
    folder.mkdir(exist_ok=True)
    ms.export(
        network,
        *map(ms.Tensor, executions[0]),
        file_name=str(folder / "model"),
        file_format="MINDIR",
    )
    (folder / "model.mindir").chmod(0o644)
    for number, inputs in enumerate(executions):
        results = network(*map(ms.Tensor, inputs))
        outputs = [
            result.asnumpy() for result in (results if isinstance(results, tuple) else [results])
        ]
        for role, arrays in (("inputs", inputs), ("outputs", outputs)):
            np.savez_compressed(
                folder / f"{role}_{number}.npz", **{str(k): a for k, a in enumerate(arrays)}
            )


if __name__ == "__main__":
    ms.set_context(mode=ms.GRAPH_MODE)
    ms.set_seed(0)
    for case in sys.argv[1:] or CASES:
        export(case)
