"""The profile of the chip that a model was compiled for, by its `soc_version`.

Streams and events are from the CANN runtime's manual (aclrtCreateStream, aclrtCreateEvent), and
tasks per stream from its source (src/runtime/config/*/dev_info_reg.cc).
"""

import re

from msgspec.structs import replace

from runtime.ops.cost import PROFILES, Profile

# No task list reaches this, so a limit that we do not know gives no warning.
_NO_LIMIT = 2**32
_UNKNOWN_CHIP = {
    **dict.fromkeys(("streams", "events", "labels", "tasks_per_stream"), _NO_LIMIT),
    # Memory depends on the card, which the file does not name. No card has this much.
    "memory_bytes": 2**40,
}
# Older firmware allows 1,024, and the file does not say which it will meet.
_LABELS = 65535
_LIMITS = {
    "Ascend310": {
        "streams": 1024,
        "events": 1023,
        "tasks_per_stream": 65500,
        "memory_bytes": 8 * 2**30,
    },
    r"Ascend310P\d*": {"streams": 1024, "events": 1023, "tasks_per_stream": 2042},
    r"Ascend310B\d*": {"streams": 512, "events": 65536, "tasks_per_stream": 2010},
    # With no digit after it, Ascend910B is a grade of the first 910.
    "Ascend910(Pro|Premium)?[AB]?": {"streams": 2048, "events": 65535, "tasks_per_stream": 2042},
    # A2, A3 and 950, on which the length of a stream depends on the driver.
    r"Ascend(910B\d|910_93|910_95|950).*": {"streams": 1984, "events": 65536},
}


def chip_profile(soc_version: str) -> Profile:
    known = (
        {"labels": _LABELS, **limits}
        for pattern, limits in _LIMITS.items()
        if re.fullmatch(pattern, soc_version)
    )
    speeds = PROFILES["training" if "910" in soc_version else "inference"]
    return replace(speeds, name=soc_version or "unknown chip", **_UNKNOWN_CHIP | next(known, {}))
