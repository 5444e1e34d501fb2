"""Names the files that people give by mistake for what they are."""

from runtime.errors import InputError
from runtime.formats.bundle import File

_EXPORT = "Export the model to ONNX, for instance with torch.onnx.export."


def refuse_mistaken_file(file: File, head: bytes) -> None:
    text = head.removeprefix(b"\xef\xbb\xbf").lstrip().lower()
    if not text:
        found, cure = "empty", "Download or save it again."
    elif text.startswith(b"version https://git-lfs"):
        found, cure = "a Git LFS pointer, not the file itself", "Run 'git lfs pull' to fetch it."
    elif text.startswith((b"<!doctype html", b"<html")):
        found, cure = "a saved web page", "Use the page's download link to get the raw file."
    elif (head.startswith(b"PK") and b"data.pkl" in head) or head[:2] in (b"\x80\x02", b"\x80\x04"):
        found, cure = "a PyTorch checkpoint or a pickle", _EXPORT
    elif head[4:10] == b'\0\0\0\0{"':
        found, cure = "a safetensors checkpoint, which has weights but no graph", _EXPORT
    elif head.startswith(b"PICO"):
        found = "a HiSilicon SVP model (PICO), which is named .om but has no task list that we read"
        cure = "Give a model that ATC compiled for an Ascend chip."
    elif head.startswith(b"\x1f\x8b"):
        found, cure = "compressed with gzip", "Unpack it first."
    else:
        return
    raise InputError(file.place, f"it is {found}", cure)
