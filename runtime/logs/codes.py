"""Error codes. The meanings are those of CANN's list of `aclError` values, and of HCCL's guide."""

import re

_MEANINGS = {
    "207001": "device memory could not be allocated",
    "207018": "the device is out of memory",
    "507000": "an internal error of the runtime",
    "507001": "an internal error of the device's task scheduler",
    "507010": "the device's task scheduler lost its heartbeat",
    "507011": "a model failed while it ran, which any of its tasks can cause",
    "507013": "a DMA copy failed",
    "507014": "an AI Core kernel timed out",
    "507015": "an AI Core kernel raised an exception",
    "507016": "an AI Core kernel hit a trap",
    "507017": "an AI CPU kernel timed out",
    "507018": "an AI CPU kernel raised an exception",
    "507033": "the device could not be started",
    "507034": "a vector core kernel timed out",
    "507035": "a vector core kernel raised an exception",
    "507036": "a vector core kernel hit a trap",
    "507042": "an AI Core kernel read out of bounds",
    "507043": "an AI Core kernel wrote out of bounds",
    "507044": "a vector core kernel read out of bounds",
    "507045": "a vector core kernel wrote out of bounds",
    "507046": "a stream did not finish in the time that the host waited for it",
    "507047": "an event was not reached in the time that the host waited for it",
    "507048": "an FFTS+ task timed out",
    "507049": "an FFTS+ task raised an exception",
    "507053": "an uncorrectable error in device memory",
    "507054": "a multi-bit ECC error in device memory",
    "507055": "a suspected memory error on a peer device",
    "507056": "the link between two devices is down",
    "507057": "a peer device's memory has failed, or this device went out of bounds",
    "507899": "an internal error of the driver",
    "E39999": "an internal error on the AI CPU",
    "EE9999": "an internal error of the runtime",
    "EZ9999": "an operator's internal error",
    "EI0002": "an HCCL call timed out while it waited for another rank",
    "EI0005": "the arguments of an HCCL call differ between ranks",
    "EI0006": "HCCL timed out while it connected to another rank",
    "EI0012": "a copy within an HCCL call failed",
    "EI0013": "an HCCL call met a network fault",
}
# With these, a kernel may have failed only because another device did.
REMOTE_CODES = {"507055", "507056", "507057"}
# With these, a rank may have waited for others though HCCL has logged nothing.
TIMEOUT_CODES = {"507046", "507047", "507048", "EI0006"}
_LETTERED = re.compile(r"\bE(?:[A-Z]\d|[1-9][0-9])\d{3}\b")
_NUMBERED = re.compile(r"(?<![\w.\-/])[125]07\d{3}(?![\w\-/]|\.\d)")
_INTRODUCTION = re.compile(r"(?:code|ret|result|error|failed|status|^)(?: is)?\W{0,5}$", re.I)


def codes_in(line: str) -> list[str]:
    """A number counts only where the line calls it a result: it may be a process id or a size."""
    numbers = [
        found[0]
        for found in _NUMBERED.finditer(line)
        if len(line) < 40 or _INTRODUCTION.search(line, max(0, found.start() - 20), found.start())
    ]
    return numbers + _LETTERED.findall(line)


def described(codes: list[str]) -> list[str]:
    lines = [f"{code}: {_MEANINGS[code]}." for code in codes if code in _MEANINGS]
    if unknown := [code for code in codes if code not in _MEANINGS]:
        lines.append(f"{', '.join(unknown[:8])}: see CANN's list of error codes.")
    return lines
