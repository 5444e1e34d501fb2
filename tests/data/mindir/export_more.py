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
