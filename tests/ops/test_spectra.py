"""The short-time Fourier transform."""

import numpy as np


def test_stft(draws, compare):
    for draw in draws:
        parts, length = draw.pick((), (1,), (1,)), draw.pick(4, 5, 8)
        signal, step = draw.tensor((draw.int(1, 3), 19, *parts)), np.array(draw.int(1, 6))
        window, size = draw.tensor((length,)), np.array(length)
        framing = draw.pick((window, size), (window, None), (None, size))
        like = [signal.reshape(-1, 19, 1), step, *framing]
        compare("STFT", signal, step, *framing, like=like, onesided=draw.int(0, 1))
    compare("STFT", draw.tensor((1, 19, 2)), step, window, size, onesided=0)
