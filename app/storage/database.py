"""The SQLite database and its schema."""

import sqlite3
import threading
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

from runtime.errors import InputError

_WAIT_SECONDS = 30

# Entry n takes the schema from version n to n + 1. Append to it, and never edit a released entry.
MIGRATIONS: list[list[str]] = [
    [
        """CREATE TABLE sinks (
            number INTEGER PRIMARY KEY,
            id TEXT NOT NULL UNIQUE,
            created TEXT NOT NULL,
            kind TEXT NOT NULL,
            file_name TEXT NOT NULL,
            options TEXT NOT NULL,
            inputs TEXT,
            archive TEXT NOT NULL,
            summary TEXT NOT NULL,
            origin TEXT NOT NULL,
            verdict TEXT
        )""",
        """CREATE TABLE sources (
            sink_id TEXT NOT NULL REFERENCES sinks (id) ON DELETE CASCADE,
            position INTEGER NOT NULL,
            name TEXT NOT NULL,
            file TEXT NOT NULL,
            PRIMARY KEY (sink_id, position)
        )""",
        """CREATE TABLE runs (
            number INTEGER PRIMARY KEY,
            id TEXT NOT NULL UNIQUE,
            sink_id TEXT NOT NULL REFERENCES sinks (id) ON DELETE CASCADE,
            created TEXT NOT NULL,
            inputs TEXT,
            seed INTEGER NOT NULL,
            options TEXT NOT NULL,
            step INTEGER NOT NULL,
            status TEXT NOT NULL
        )""",
        "CREATE INDEX runs_by_sink ON runs (sink_id)",
        # A file that this view does not list is deleted.
        """CREATE VIEW used_files (digest) AS
            SELECT archive FROM sinks UNION SELECT inputs FROM sinks
            UNION SELECT file FROM sources UNION SELECT inputs FROM runs""",
    ],
    ["ALTER TABLE sinks ADD COLUMN title TEXT NOT NULL DEFAULT ''"],
]


class Database:
    def __init__(self, path: Path) -> None:
        self._lock = threading.RLock()
        self._connection = sqlite3.connect(
            path, timeout=_WAIT_SECONDS, isolation_level=None, check_same_thread=False
        )
        self._connection.row_factory = sqlite3.Row
        try:
            self.query("PRAGMA foreign_keys = ON")
            self.query("PRAGMA synchronous = FULL")
            # This takes only on a new database, whose file then shrinks as rows go.
            if not self.query("PRAGMA page_count")[0][0]:
                self.query("PRAGMA auto_vacuum = FULL")
            self._migrate(path.parent)
            self.query("PRAGMA journal_mode = WAL")
        except BaseException:
            self.close()
            raise

    def query(self, statement: str, *values: object) -> list[sqlite3.Row]:
        with self._lock:
            return self._connection.execute(statement, values).fetchall()

    def insert(self, table: str, **row: object) -> None:
        marks = ", ".join("?" * len(row))
        self.query(f"INSERT INTO {table} ({', '.join(row)}) VALUES ({marks})", *row.values())

    @contextmanager
    def transaction(self) -> Iterator[None]:
        """Also shuts out every other writer, in this process or another."""
        with self._lock, self._connection:
            self.query("BEGIN IMMEDIATE")
            yield

    def trim_log(self) -> None:
        """Gives back the space of the write-ahead log, if that can be done now."""
        with self._lock:
            self.query("PRAGMA busy_timeout = 0")
            with suppress(sqlite3.OperationalError):
                self.query("PRAGMA wal_checkpoint(TRUNCATE)")
            self.query(f"PRAGMA busy_timeout = {1000 * _WAIT_SECONDS}")

    def close(self) -> None:
        with self._lock:
            self._connection.close()

    def _migrate(self, folder: Path) -> None:
        with self.transaction():
            version: int = self.query("PRAGMA user_version")[0][0]
            if version > len(MIGRATIONS):
                raise InputError(
                    f"Data folder {folder}",
                    f"it has schema version {version}, "
                    f"and this tasksink reads versions up to {len(MIGRATIONS)}",
                    "Upgrade tasksink, or choose another folder with --data-dir.",
                )
            for reached, statements in enumerate(MIGRATIONS[version:], version + 1):
                for statement in statements:
                    self.query(statement)
                self.query(f"PRAGMA user_version = {reached}")
