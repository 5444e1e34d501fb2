"""Captures as people save them, cut them and damage them."""

import random

import pytest

from runtime import InputError, check
from tests.support.captures import Script, random_script, view
from tests.support.documents import read_bytes
from tests.support.probing import SMALL_LIMITS, probe

TEXT = random_script(5).text()


@pytest.mark.parametrize(
    "content",
    [
        TEXT.replace("\n", "\r\n").encode("utf-16"),
        TEXT.replace("\n", "\n\n").encode("utf-8-sig"),
        TEXT.rstrip().encode(),
    ],
)
def test_a_capture_saved_another_way_is_the_same(content):
    assert read_bytes(content).tasks == read_bytes(TEXT.encode()).tasks


def test_a_capture_cut_anywhere_opens_as_cut_short():
    for end in range(TEXT.index("\n"), len(TEXT) - 2, 37):
        assert "cut short" in read_bytes(TEXT[:end].encode()).notices[-1]


@pytest.mark.parametrize(
    ("line", "problem"),
    [
        ('{"type": "op", "name": "x"', "truncated"),
        ('{"type": "launch"}', "launch"),
        ('{"type": "free", "block": 99}', "99, which no line declares"),
        ('{"type": "replay", "graph": 7, "stream": 0}', "7, which no line declares"),
    ],
)
def test_a_damaged_line_is_named(line, problem):
    lines = TEXT.splitlines()
    with pytest.raises(InputError, match=f"line 10: .*{problem}"):
        read_bytes("\n".join([*lines[:9], line, *lines[9:]]).encode())


def test_an_operand_must_lie_in_its_block():
    script = Script()
    script.op(1, 0, [view(script.block(0), offset=1)])
    with pytest.raises(InputError, match="line 9: an operand goes past the 64 bytes"):
        script.sink()


def test_a_later_version_asks_for_an_upgrade():
    with pytest.raises(InputError, match=r"version 2.*Upgrade"):
        read_bytes(TEXT.replace('"version": 1', '"version": 2').encode())


def test_replays_cannot_unroll_past_the_limit(monkeypatch):
    monkeypatch.setenv("TASKSINK_MAX_NODES", "50")
    script = Script()
    script.add("capture_begin", graph=0, stream=0)
    script.op(1, 0)
    script.add("capture_end", graph=0)
    for _ in range(50):
        script.add("replay", graph=0, stream=0)
    with pytest.raises(InputError, match="limit of 50 tasks"):
        script.sink()


def test_a_mutated_capture_is_refused_or_serves_every_view(monkeypatch):
    for name, limit in SMALL_LIMITS.items():
        monkeypatch.setenv(name, limit)
    opened = 0
    for seed in range(60):
        rng, script = random.Random(seed), random_script(seed)
        original, record = script.sink(), rng.choice(script.records[3:])
        if rng.random() < 0.3:
            script.records.insert(rng.randrange(len(script.records)), record)
        else:
            record[rng.choice(sorted(record))] = rng.choice([0, 1, 2, 3, None, 2**62, "", []])
        try:
            sink = script.sink()
        except InputError:
            continue
        opened += 1
        if opened % 4:
            assert check(sink).verdict in ("proved", "faulty")
        else:
            probe(sink, original, seed)
    assert opened > 10
