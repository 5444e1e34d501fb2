"""Phrases about a recorded program, in its own names."""

from runtime.sink.sink import Sink


def line_of(sink: Sink, index: int) -> str:
    return sink.tasks[index].source or f"Task {index}"


def tensor_words(sink: Sink, name: str) -> str:
    variable = sink.tensors[sink.layout.root[name]].variable
    return repr(variable) if variable else f"a tensor of {sink.tensors[name].type}"


def line_words(source: str) -> str:
    """ "line 26 of train.py"."""
    file, _, number = source.rpartition(":")
    return f"line {number} of {file}"
