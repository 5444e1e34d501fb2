"""Sinks and runs in a data folder. A change is on the disk, whole, when its method returns."""

import re
import sqlite3
from collections.abc import Collection, Iterator, Mapping, Sequence
from contextlib import contextmanager, suppress
from functools import partial
from itertools import count
from pathlib import Path
from typing import TypeVar

import msgspec

from app.errors import NotFoundError, RefusedError, is_disk_full
from app.storage.database import Database
from app.storage.files import Files, SealedFile
from app.storage.records import RunOptions, RunRecord, SinkRecord
from app.storage.reserve import Reserve
from app.storage.staging import StagingArea
from runtime.checker.findings import Verdict
from runtime.errors import InputError
from runtime.run.state import Status

Record = TypeVar("Record", SinkRecord, RunRecord)

_JSON_COLUMNS = ("options", "summary", "origin")


class Store:
    def __init__(self, folder: Path) -> None:
        try:
            folder = folder.expanduser().absolute()
            folder.mkdir(mode=0o700, parents=True, exist_ok=True)
            self._reserve = Reserve(folder / "tasksink.reserve")
            self._database = self._reserve.draw_on(partial(Database, folder / "tasksink.sqlite3"))
            self.files = Files(folder / "files")
            with self._database.transaction():
                self.staging = self._reserve.draw_on(partial(StagingArea, folder / "staging"))
            self._sweep()
        except (OSError, sqlite3.Error) as error:
            problem = f"it cannot be used ({getattr(error, 'strerror', None) or error})"
            cure = "Choose a folder that you can write to, with --data-dir or TASKSINK_DATA_DIR."
            if is_disk_full(error):
                problem, cure = "its disk is full", "Free a little space there."
            raise InputError(f"Data folder {folder}", problem, cure) from error

    def close(self) -> None:
        self.staging.close()
        self._database.close()

    def add_sink(
        self,
        sink: SinkRecord,
        sources: Sequence[tuple[str, SealedFile]],
        files: Collection[SealedFile],
    ) -> None:
        """`sources` are the uploaded files by name, and `files` those that `sink` names."""
        with self._adding([*files, *(file for _, file in sources)]):
            if sink.origin:
                self.sink(sink.origin.parent_id)  # If it is gone, so may be the inputs they share.
            self._database.insert("sinks", **_row(sink))
            for position, (name, file) in enumerate(sources):
                self._database.insert(
                    "sources", sink_id=sink.id, position=position, name=name, file=file.digest
                )

    def sink(self, sink_id: str) -> SinkRecord:
        for row in self._database.query("SELECT * FROM sinks WHERE id = ?", sink_id):
            return _record(row, SinkRecord)
        raise NotFoundError("sink", sink_id)

    def sources(self, sink_id: str) -> list[tuple[str, str]]:
        """The uploaded files of a sink: the name that each came under, and its digest."""
        select = "SELECT name, file FROM sources WHERE sink_id = ? ORDER BY position"
        rows = self._database.query(select, sink_id)
        return [(row["name"], row["file"]) for row in rows]

    def sinks(self, offset: int, limit: int) -> tuple[int, list[SinkRecord]]:
        """How many there are, and a page of them, newest first."""
        return self._page(SinkRecord, "sinks", offset, limit)

    def next_title(self, parent: SinkRecord) -> str:
        """For a sink made from `parent`: its title with a number that is free, as in `cnn (2)`."""
        stem = re.sub(r" \(\d+\)$", "", parent.shown_title)
        taken = {row["title"] for row in self._database.query("SELECT title FROM sinks")}
        return next(title for n in count(2) if (title := f"{stem} ({n})") not in taken)

    def set_verdict(self, sink_id: str, verdict: Verdict) -> None:
        """It can be worked out again, so a full disk need not cost anyone the report."""
        try:
            self._database.query("UPDATE sinks SET verdict = ? WHERE id = ?", verdict, sink_id)
        except sqlite3.Error as error:
            if not is_disk_full(error):
                raise

    def delete_sink(self, sink_id: str) -> None:
        self._delete("sinks", sink_id)

    def add_run(self, run: RunRecord, files: Collection[SealedFile]) -> None:
        with self._adding(files):
            self.sink(run.sink_id)  # It may have been deleted while the run was loading.
            self._database.insert("runs", **_row(run))

    def run(self, run_id: str) -> RunRecord:
        for row in self._database.query("SELECT * FROM runs WHERE id = ?", run_id):
            return _record(row, RunRecord)
        raise NotFoundError("run", run_id)

    def runs(self, sink_id: str, offset: int, limit: int) -> tuple[int, list[RunRecord]]:
        """How many the sink has, and a page of them, newest first."""
        return self._page(RunRecord, "runs WHERE sink_id = ?", offset, limit, sink_id)

    def move_run(self, run: RunRecord, step: int, status: Status, options: RunOptions) -> None:
        """Stores the position that a move reached from `run`, and the options that it left."""
        with self._database.transaction():
            if self.run(run.id) != run:
                problem = "another server on the same data folder has just moved it"
                raise RefusedError(409, f"Run {run.id!r}", problem, "Try again.")
            update = "UPDATE runs SET step = ?, status = ?, options = ? WHERE id = ?"
            encoded = msgspec.json.encode(options).decode()
            self._database.query(update, step, status, encoded, run.id)

    def delete_run(self, run_id: str) -> None:
        self._delete("runs", run_id)

    def _delete(self, table: str, record_id: str) -> None:
        statement = f"DELETE FROM {table} WHERE id = ?"
        self._reserve.draw_on(partial(self._database.query, statement, record_id))
        self._sweep()

    def _page(
        self, kind: type[Record], rows: str, offset: int, limit: int, *values: object
    ) -> tuple[int, list[Record]]:
        total = self._database.query(f"SELECT count(*) FROM {rows}", *values)[0][0]
        select = f"SELECT * FROM {rows} ORDER BY number DESC LIMIT ? OFFSET ?"
        page = self._database.query(select, *values, limit, offset)
        return total, [_record(row, kind) for row in page]

    @contextmanager
    def _adding(self, files: Collection[SealedFile]) -> Iterator[None]:
        """A transaction whose rows name `files`. The files come first, so no row ever lacks one."""
        try:
            with self._database.transaction():
                self.files.adopt(files)
                yield
        except BaseException:
            with suppress(OSError, sqlite3.Error):
                self._sweep()
            raise

    def _sweep(self) -> None:
        # This is a transaction of its own: a file must outlast the commit that drops its row.
        with self._database.transaction():
            used = self._database.query("SELECT digest FROM used_files")
            self.files.keep_only({row["digest"] for row in used})
        self._database.trim_log()
        self._reserve.refill()


def _row(record: SinkRecord | RunRecord) -> Mapping[str, object]:
    return {
        column: msgspec.json.encode(value).decode() if column in _JSON_COLUMNS else value
        for column, value in msgspec.structs.asdict(record).items()
    }


def _record(row: sqlite3.Row, kind: type[Record]) -> Record:
    fields = {
        column: msgspec.json.decode(value) if column in _JSON_COLUMNS else value
        for column, value in dict(row).items()
    }
    return msgspec.convert(fields, kind)
