"""Reads a replay file: what a run depends on besides its sink, inputs and seed."""

from pathlib import Path

import msgspec

from runtime.errors import InputError
from runtime.readers.bundle import File
from runtime.readers.json_files.typed import typed
from runtime.readers.json_text import parse_json
from runtime.run.state import Choice
from runtime.sink.info import Id
from runtime.sink.sink import Sink


class Draws(msgspec.Struct, frozen=True, forbid_unknown_fields=True):
    """How often a random kernel has run in earlier executions, which decides its next numbers."""

    task: Id
    count: Id


class Replay(msgspec.Struct, frozen=True, forbid_unknown_fields=True):
    choices: tuple[Choice, ...] = ()
    draws: tuple[Draws, ...] = ()


def read_replay(path: Path, sink: Sink) -> Replay:
    file = File.at(path)
    cure = "Give the replay.json of a dump, with that dump's sink.json."
    raw = parse_json(file)
    try:
        replay = typed(raw, Replay)
    except InputError as error:
        raise InputError(f"{error.place} of {file.name!r}", error.problem, cure) from None
    for number, choice in enumerate(replay.choices):
        if choice.stream not in sink.stream_tasks:
            problem = f"choice {number} is of stream {choice.stream}, which the sink lacks"
            raise InputError(file.place, problem, cure)
        if min(choice.step, choice.count, choice.branch or 0) < 0:
            raise InputError(file.place, f"choice {number} has a negative number", cure)
    for draws in replay.draws:
        if draws.task >= len(sink.tasks):
            raise InputError(file.place, f"it names task {draws.task}, which the sink lacks", cure)
    return replay
