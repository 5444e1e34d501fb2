"""What recording adds to a generation by a model of GPT-2's size, with random weights."""

import tempfile
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import runtime
from benchmarks.peers.ratios import Ratio, race

_LAYERS, _WIDTH, _HEADS, _WORDS = 12, 768, 12, 50257
_PROMPT, _TOKENS = 16, 32


def measure_recording() -> Iterator[Ratio]:
    import torch

    def layer() -> Any:
        sizes = [(1, 3), (1, 1), (1, 4), (4, 1)]
        linears = [torch.nn.Linear(a * _WIDTH, b * _WIDTH) for a, b in sizes]
        return torch.nn.ModuleList([*linears, *(torch.nn.LayerNorm(_WIDTH) for _ in range(2))])

    def model(device: str) -> Any:
        with torch.device(device):
            parts = [torch.nn.Embedding(_WORDS, _WIDTH), *(layer() for _ in range(_LAYERS))]
            return torch.nn.ModuleList(parts).requires_grad_(False)

    def recorded() -> None:
        with runtime.record.capture(path, simulate=True):
            _generate(on_device)

    with tempfile.TemporaryDirectory() as folder:
        path, on_host = Path(folder, "capture.jsonl"), model("cpu")
        with runtime.record.capture(path, simulate=True):
            on_device = model("cuda")
        ours, plain = race(recorded, lambda: _generate(on_host), runs=3)
    yield Ratio(f"GPT-2, {_TOKENS} tokens: recorded, against a plain run", ours, plain, "ms", 3)


def _generate(model: Any) -> None:
    import torch
    from torch.nn import functional

    embedding, *layers = model
    tokens = torch.arange(_PROMPT, device=embedding.weight.device)
    caches: list[Any] = [None] * _LAYERS
    for step in range(_TOKENS):
        x = embedding(tokens)
        for k, (attend, project, widen, narrow, first_norm, second_norm) in enumerate(layers):
            heads = attend(first_norm(x)).view(1, len(x), 3, _HEADS, -1).permute(2, 0, 3, 1, 4)
            caches[k] = torch.cat([caches[k], heads[1:]], dim=3) if step else heads[1:]
            y = functional.scaled_dot_product_attention(heads[0], *caches[k], is_causal=not step)
            x = x + project(y.transpose(1, 2).reshape(x.shape))
            x = x + narrow(functional.gelu(widen(second_norm(x))))
        tokens = functional.linear(x[-1:], embedding.weight).argmax(-1)
        tokens.item()
