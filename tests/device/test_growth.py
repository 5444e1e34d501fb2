import numpy as np

from runtime.device.growth import GrowingRows
from runtime.graph.types import ValueType


def appended(room, earlier, number):
    rows = room.after(earlier, ValueType(earlier.dtype, (len(earlier) + 1,)))
    rows[:-1], rows[-1] = earlier, number
    return rows


def test_rows_move_only_when_their_room_has_to_double():
    room, rows, moves = GrowingRows(), np.empty(0, int), 0
    for number in range(1000):
        earlier, rows = rows, appended(room, rows, number)
        moves += not np.shares_memory(earlier, rows)
    assert (rows.tolist(), moves) == (list(range(1000)), 9)


def test_growing_from_an_earlier_state_leaves_the_later_one_as_it_was():
    room = GrowingRows()
    one = appended(room, np.empty(0, int), 1)
    two = appended(room, one, 2)
    assert (appended(room, one, 3).tolist(), two.tolist()) == ([1, 3], [1, 2])
