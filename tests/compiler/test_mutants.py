"""Well-formed files with one thing wrong, taken through the compiler, the device and eager mode."""

from collections import Counter

import pytest

from tests.support.fuzzing import LIMITS, exercise, mutant


@pytest.mark.parametrize("kind", ["graph", "sink", "onnx"])
def test_a_mutant_gets_a_result_or_a_clear_error(kind, monkeypatch):
    for variable, value in LIMITS.items():
        monkeypatch.setenv(variable, value)
    reached = Counter()
    for seed in range(150):
        try:
            reached[exercise(mutant(kind, seed), seed)] += 1
        except Exception as error:
            error.add_note(f"To see the file: mutant({kind!r}, {seed})")
            raise
    # Mutants that all stop at the reader would show nothing.
    assert reached["compared" if kind == "onnx" else "finished"] > 20, reached
