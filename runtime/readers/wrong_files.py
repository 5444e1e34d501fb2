"""Recognises files that are given by mistake, such as checkpoints and failed downloads."""

import re

from runtime.errors import InputError
from runtime.text import decoded

_TO_ONNX = "Export the model itself to ONNX, for instance with torch.onnx.export."
_CONVERT = "Convert it to ONNX."
_AGAIN = "Download or save it again."
_VARINT = rb"[\x80-\xff]*[\0-\x7f]"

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
    rb"PK.*data\.pkl|\x80[\x02-\x05]": ("a PyTorch checkpoint or a pickle", _TO_ONNX),
    rb'....\0\0\0\0\{"': ("a safetensors checkpoint, which has weights but no graph", _TO_ONNX),
    rb"\n%b\n.{2,300}?\x12%b(\x08%b)*\x12.(B?Float|U?Int|Bool|str)" % (_VARINT, _VARINT, _VARINT): (
        "a MindSpore checkpoint, which has weights but no graph",
        "Export the network with mindspore.export(..., file_format='MINDIR').",
    ),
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


def refuse_failed_download(place: str, head: bytes) -> None:
    """Its patterns are long enough to use on raw weights, which may start with any bytes."""
    text = decoded(head).lstrip()
    for pattern, (found, cure) in _FAILED_DOWNLOADS.items():
        if re.match(pattern, text, re.IGNORECASE | re.DOTALL):
            raise InputError(place, f"it is {found}", cure)


def refuse_mistaken_file(place: str, head: bytes) -> None:
    refuse_failed_download(place, head)
    for pattern, (found, cure) in _OTHER_FORMATS.items():
        if re.match(pattern, head, re.DOTALL):
            raise InputError(place, f"it is {found}", cure)
