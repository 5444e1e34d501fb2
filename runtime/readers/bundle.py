"""The files of a model or a job: loose, beside each other in a folder, or in a zip."""

import lzma
import os
import posixpath
import re
import zipfile
import zlib
from collections.abc import Callable, Iterator, Sequence
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass, field, replace
from functools import partial
from io import BytesIO
from pathlib import Path, PureWindowsPath
from typing import IO

from runtime.errors import InputError
from runtime.graph.groups import MAX_RANKS
from runtime.limits import max_unpacked_bytes
from runtime.readers.wrong_files import refuse_failed_download

_HEAD_BYTES = 4096
_MOST_FILES_IN_FOLDER = 2 * MAX_RANKS
READ_ERRORS = (
    OSError,
    EOFError,
    zipfile.BadZipFile,
    zlib.error,
    lzma.LZMAError,
    NotImplementedError,
)


@dataclass(frozen=True, slots=True)
class File:
    name: str
    opener: Callable[[], IO[bytes]]
    # In a zip, where a seek costs as much as a read from the start.
    is_packed: bool = False
    # It was found in a folder or a zip, and so may have nothing to do with the model.
    is_found: bool = False
    # Where the user keeps it. The files that it names are also looked for beside it.
    path: Path | None = None

    @classmethod
    def at(cls, path: Path, name: str = "") -> "File":
        file = cls(name or path.name or str(path), lambda: path.open("rb"))
        # A pipe can be read only once.
        return cls.of(file.name, file.read()) if path.is_fifo() else file

    @classmethod
    def of(cls, name: str, content: bytes) -> "File":
        return cls(name, partial(BytesIO, content))

    @property
    def place(self) -> str:
        return f"File {self.name!r}"

    @contextmanager
    def open(self) -> Iterator[IO[bytes]]:
        try:
            with self.opener() as stream:
                yield stream
        except FileNotFoundError:
            raise InputError(self.place, "there is no such file", "Check the path.") from None
        except IsADirectoryError:
            raise InputError(self.place, "it is a folder", "Give the file inside it.") from None
        except READ_ERRORS as error:
            reason = getattr(error, "strerror", None) or str(error) or "it is cut short"
            cure = "Give a complete, readable file."
            raise InputError(self.place, f"it cannot be read ({reason})", cure) from None

    def read(self, size: int = -1) -> bytes:
        with self.open() as stream:
            return stream.read(size)

    def read_part(self, offset: int, length: int) -> bytes:
        with self.open() as stream:
            size, end = stream.seek(0, 2), offset + length
            if not 0 <= offset <= end <= size:
                problem = (
                    f"it is cut short at {size:,} bytes; the model reads {offset:,} to {end:,}"
                )
                raise InputError(self.place, problem, "Download or copy it again.")
            stream.seek(offset)
            return stream.read(length)

    def head(self) -> bytes:
        return self.read(_HEAD_BYTES)


@dataclass(frozen=True, slots=True)
class Bundle:
    files: list[File]
    # The first file given, beside which the files that a model names are also looked for.
    anchor: Path | None
    # The last parts of the names of the files that a reader has asked for.
    used: set[str] = field(default_factory=set)
    _weights: dict[str, File] = field(default_factory=dict)

    def companion(self, location: str, model: File) -> File:
        """The file that `model` calls `location`, which may not lie outside the model's folder."""
        found = self._find(location, model)
        refuse_failed_download(found.place, found.head())
        self.used.add(posixpath.basename(found.name))
        return found

    def weights(self, location: str, model: File) -> File:
        """A companion that is read in many parts."""
        if location not in self._weights:
            found = self.companion(location, model)
            self._weights[location] = (
                File.of(found.name, found.read()) if found.is_packed else found
            )
        return self._weights[location]

    def unused(self, model: File) -> list[File]:
        """The files that no reader has asked for."""
        others = (file for file in self.files if file is not model)
        return [file for file in others if posixpath.basename(file.name) not in self.used]

    def _find(self, location: str, model: File) -> File:
        relative = posixpath.normpath(location.replace("\\", "/"))
        outside = InputError(
            model.place,
            f"it names {location!r}, which is outside its folder",
            "Keep the file beside the model, and name it by a relative path.",
        )
        leaves_folder = relative.split("/")[0] in ("", "..") or PureWindowsPath(relative).drive
        if leaves_folder or "\0" in relative:
            raise outside
        in_archive = posixpath.join(posixpath.dirname(model.name), relative)
        # A folder's files are looked up on disk, where a link that leaves the folder shows.
        by_name = {file.name: file for file in self.files if not (file.is_found and file.path)}
        if in_archive in by_name:
            return by_name[in_archive]
        if self.anchor is not None and (path := self.anchor.parent / relative).is_file():
            if not _is_beside(path, self.anchor):
                raise outside
            return File.at(path)
        # An upload of loose files has lost its folders.
        if found := by_name.get(posixpath.basename(relative)):
            return found
        cure = "Put it beside the model, or give both files, or a zip of them."
        raise InputError(model.place, f"it needs the file {location!r}, which is missing", cure)


def _is_beside(path: Path, anchor: Path) -> bool:
    """Model caches link a model and its weights into one other folder, so that counts too."""
    folders = (anchor.parent.resolve(), anchor.resolve().parent)
    return any(map(path.resolve().is_relative_to, folders))


def files_at(paths: Sequence[Path]) -> list[File]:
    """The files, and those below the folders. Names have folders where these differ."""
    parts = [path.absolute().parts for path in paths]
    shared = len(posixpath.commonprefix([own[:-1] for own in parts]))
    files = []
    for path, own in zip(paths, parts, strict=True):
        if os.path.isdir(path):  # noqa: PTH112 (Path.is_dir raises for a name that is too long)
            files += _files_below(path.resolve())
        else:
            files.append(replace(File.at(path, "/".join(own[shared:])), path=path))
    return files


def _files_below(root: Path) -> list[File]:
    files: list[File] = []
    for folder, below, names in os.walk(root):
        below[:] = sorted(name for name in below if not is_hidden(name))
        for path in (Path(folder, name) for name in sorted(names) if not is_hidden(name)):
            # A broken link stays, to be reported. Pipes and devices would block a reader.
            if path.is_file() or not path.exists():
                file = File.at(path, path.relative_to(root.parent).as_posix())
                files.append(replace(file, is_found=True, path=path))
        if len(files) > _MOST_FILES_IN_FOLDER:
            problem = f"it has more than {_MOST_FILES_IN_FOLDER:,} files"
            raise InputError(f"Folder {root.name!r}", problem, "Give the job's own folder.")
    if not files:
        raise InputError(f"Folder {root.name!r}", "it has no files", "Check the path.")
    return files


def is_hidden(name: str) -> bool:
    """What file managers, editors and version control leave in a folder."""
    return any(part == "__MACOSX" or re.search(r"^\.[^.]|~$", part) for part in name.split("/"))


@contextmanager
def open_bundle(given: Sequence[File], anchor: Path | None) -> Iterator[Bundle]:
    with ExitStack() as stack:
        contents = []
        for file in given:
            is_zip = not file.is_found and file.head().startswith(b"PK")
            members = stack.enter_context(unzipped(file)) if is_zip else []
            # Some Windows tools write their own separator.
            members = [replace(m, name=m.name.replace("\\", "/")) for m in members]
            contents.append([] if _is_one_document(members) else members)
        # With a zip for each rank, only the zips' names tell the members apart.
        names = [name for members in contents for name in {member.name for member in members}]
        names_clash = len(set(names)) < len(names)
        files: list[File] = []
        for file, members in zip(given, contents, strict=True):
            folder = f"{file.name}/" if names_clash else ""
            files += [replace(m, name=folder + m.name) for m in members] or [file]
        yield Bundle(files, anchor)


@contextmanager
def unzipped(file: File) -> Iterator[list[File]]:
    with file.open() as stream, _open_zip(file, stream) as archive:
        yield [
            File(
                member.filename,
                partial(_open_member, archive, member),
                is_packed=True,
                is_found=True,
            )
            for member in archive.infolist()
            if not member.filename.endswith(("/", "\\"))
            and not member.filename.startswith("__MACOSX/")
        ]


def _open_zip(file: File, stream: IO[bytes]) -> zipfile.ZipFile:
    try:
        archive = zipfile.ZipFile(stream)
    except (zipfile.BadZipFile, ValueError, NotImplementedError):
        problem = "it is a zip or .npz that is damaged or cut short"
        raise InputError(file.place, problem, "Download or save it again.") from None
    if any(member.flag_bits & 1 for member in archive.infolist()):
        raise InputError(file.place, "it is an encrypted zip", "Unpack it first.")
    size = sum(member.file_size for member in archive.infolist())
    if size > max_unpacked_bytes():
        problem = f"it unpacks to {size:,} bytes, and the limit is {max_unpacked_bytes():,}"
        raise InputError(file.place, problem, "Raise TASKSINK_MAX_UNPACKED_BYTES.")
    return archive


def _open_member(archive: zipfile.ZipFile, member: zipfile.ZipInfo) -> IO[bytes]:
    try:
        return archive.open(member)
    except (ValueError, OverflowError) as error:
        raise zipfile.BadZipFile("its entry in the zip is damaged") from error


def _is_one_document(members: list[File]) -> bool:
    """An .npz, a PyTorch checkpoint or program, and an Office document are zips, not bundles."""
    names = [member.name for member in members]
    marks = ("data.pkl", "/archive_format", "serialized_exported_program.json", "_Types].xml")
    return all(n.endswith(".npy") for n in names) or any(n.endswith(marks) for n in names)
