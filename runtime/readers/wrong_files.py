"""Recognises files that are given by mistake, such as checkpoints and failed downloads."""

import re

from runtime.errors import InputError
from runtime.text import decoded

_TO_ONNX = "Export the model itself to ONNX, for instance with torch.onnx.export."
_CONVERT = "Convert it to ONNX."
# The caller says what it wants.
_WANTED = ""
_AGAIN = "Download or save it again."
_TO_MINDIR = "Export the network with mindspore.export(..., file_format='MINDIR')."
_TO_TASK_INFO = "Give the task_info_graph_N.ir of the same graph, or the model."
_VARINT = rb"[\x80-\xff]*[\0-\x7f]"
_FIRST_MEMBER = rb"PK.{28}[^\0]{0,300}?"
# It begins as ONNX does, but has its graph where ONNX has a domain's name.
MINDSPORE_GRAPH = rb'\x08\x01"%b[\n\x12]' % _VARINT

# What a failed download leaves in place of any file.
_FAILED_DOWNLOADS = {
    r"version https://git-lfs": (
        "a Git LFS pointer, not the file itself",
        "Run 'git lfs pull' to fetch it.",
    ),
    r"(<[?!][^>]*>\s*)*<(!doctype html|html|head|body)\b|from: <saved by": (
        "a saved web page",
        "Use the page's download link to get the raw file.",
    ),
    r"(<\?xml.*?>\s*)?<error>|(40[134]\b:? ?|entry )?(not found|forbidden|unauthorized)\s*$": (
        "a web server's error message",
        "Check the address and your access, and download it again.",
    ),
}
_OTHER_FORMATS = {
    rb"(\xef\xbb\xbf)?\s*$": ("empty", _AGAIN),
    rb"\0+$": ("blank at its start, as an unfinished download is", _AGAIN),
    _FIRST_MEMBER + rb"(data/(weights|constants|aoti\w+)/|archive_format|serialized_exported)": (
        "a program saved by torch.export (.pt2)",
        "Convert it: torch.onnx.export(torch.export.load('model.pt2'), f='model.onnx').",
    ),
    rb"PK.*data\.pkl|%b/data/0FB|\x80[\x02-\x05]" % _FIRST_MEMBER: (
        "a PyTorch checkpoint or a pickle",
        _TO_ONNX,
    ),
    MINDSPORE_GRAPH: (
        "a graph that MindSpore saved for viewing (ms_output_*.pb or *-graph.meta), "
        "which has no weights and no tasks",
        _TO_MINDIR,
    ),
    rb'....\0\0\0\0\{"': ("a safetensors checkpoint, which has weights but no graph", _TO_ONNX),
    rb"\n%b\n.{2,300}?\x12%b(\x08%b)*\x12.(B?Float|U?Int|Bool|str)" % (_VARINT, _VARINT, _VARINT): (
        "a MindSpore checkpoint, which has weights but no graph",
        _TO_MINDIR,
    ),
    rb"PK.*(\[Content_Types\]\.xml|_rels/|docProps/)": ("an Office document", _WANTED),
    rb"GGUF": ("a GGUF checkpoint, which has weights but no graph", _TO_ONNX),
    rb"\x89HDF": ("an HDF5 file, such as a Keras checkpoint", _CONVERT),
    rb"....TFL3": ("a TensorFlow Lite model", _CONVERT),
    rb"....ORTM": ("a model in onnxruntime's own format", "Give the .onnx that it was made from."),
    rb"....MSL\d": ("a MindSpore Lite model", "Give the MindIR file that it was made from."),
    rb"PICO": (
        "a HiSilicon SVP model (PICO), which is named .om but has no task list that we read",
        "Give a model that ATC compiled for an Ascend chip.",
    ),
    rb"\x1f\x8b": ("compressed with gzip", "Unpack it first."),
    rb"BZh\d|\xfd7zXZ|7z\xbc\xaf|Rar!|\x28\xb5\x2f\xfd|.{257}ustar": (
        "an archive, but not a zip",
        "Unpack it first.",
    ),
}
_PYTHON = (
    "a Python script",
    "Export its model to ONNX or MindIR, or capture a PyTorch program with `tasksink record`.",
)
_OTHER_TEXTS = {
    r"# ?IR entry|digraph mindspore|\[Device tensor|%0 = kernel_graph": (
        "a listing from MindSpore's save_graphs, which has no weights and no tasks",
        f"{_TO_MINDIR} A task_info_graph_N.ir from that folder can be read too.",
    ),
    r'"?NodeExecutionOrder-FullNameWithScope': (
        "the CSV of an execution order, which has only names",
        _TO_TASK_INFO,
    ),
    r'"?Op Type"?[,;\t]"?Op Name': ("the CSV of a tensor dump's statistics", _TO_TASK_INFO),
    r"#![^\n]*python|(?:.*?\n)??(?:import [\w.]+(?: as \w+)?\s*\n|from [\w.]+ import )": _PYTHON,
}
# By media type, or by its first part.
_NOUNS = {
    "application/pdf": "a PDF document",
    "image": "a picture ({})",
    "audio": "a sound file ({})",
    "video": "a video ({})",
}
_TEXT_LIKE = ("application/pdf", "application/postscript", "application/rtf", "image/svg+xml")


def refuse_failed_download(place: str, head: bytes) -> None:
    """Its patterns are long enough to use on raw weights, which may start with any bytes."""
    text = decoded(head).lstrip()
    for pattern, (found, cure) in _FAILED_DOWNLOADS.items():
        if re.match(pattern, text, re.IGNORECASE | re.DOTALL):
            raise InputError(place, f"it is {found}", cure)


def refuse_mistaken_file(place: str, head: bytes, wanted: str, name: str = "") -> None:
    """`wanted` is the cure for a file, such as a picture, from which nothing can be made."""
    refuse_failed_download(place, head)
    if known := kind_of(head, wanted, name):
        raise InputError(place, f"it is {known[0]}", known[1])


def kind_of(head: bytes, wanted: str, name: str = "") -> tuple[str, str] | None:
    """What a file is, and what to bring instead."""
    for signature, known in _OTHER_FORMATS.items():
        if re.match(signature, head, re.DOTALL):
            return known[0], known[1] or wanted
    text = decoded(head).lstrip() if is_text(head) else ""
    for pattern, known in _OTHER_TEXTS.items():
        if re.match(pattern, text, re.DOTALL):
            return known
    if text and name.lower().endswith(".py"):
        return _PYTHON
    if text and (name.lower().endswith(".sh") or text.startswith("#!")):
        return "a script", wanted
    if text and name.lower().endswith(".csv"):
        return "a CSV table", wanted
    # To a table of signatures, any zip looks like an Office document.
    common = "" if head.startswith(b"PK") else _common_format(head, name)
    return (common, wanted) if common else None


def is_text(head: bytes) -> bool:
    text = decoded(head)
    return not re.search(r"[\0-\x06]", text) and text.count("\ufffd") * 4 <= len(text)


def _common_format(head: bytes, name: str) -> str:
    import puremagic

    try:
        matches = puremagic.magic_string(head, name or None)
    except puremagic.PureError:
        return ""
    for match in matches:
        # A short signature may be chance, and a text may begin with any word.
        least = 1 if name.lower().endswith(match.extension or "/") else 3
        is_plausible = not is_text(head) or match.mime_type in _TEXT_LIKE
        if len(match.byte_match) >= least and match.offset >= 0 and is_plausible:
            noun = _NOUNS.get(match.mime_type) or _NOUNS.get(match.mime_type.partition("/")[0])
            kind = match.extension.lstrip(".").upper().replace("JFIF", "JPEG")
            if noun or len(match.byte_match) > 3:
                return noun.format(kind) if noun else f"a file of another kind ({match.name})"
    return ""
