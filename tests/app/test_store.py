import errno
import io
import shutil
import sqlite3
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing

import pytest
from starlette.testclient import TestClient

from app.main import create_app
from app.settings import Settings
from app.storage.database import MIGRATIONS, Database
from app.storage.store import Store
from runtime.errors import InputError
from tests.support.rest import Api, problem_in, sample, stored

INPUTS = b'{"x": [4, 3, 2, 1]}'
WITH_INPUT = sample("diamond").replace(b'"inputs": [],', b'"inputs": ["x"],')


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    return tmp_path_factory.mktemp("data")


@pytest.fixture(scope="module")
def api(folder):
    with TestClient(create_app(Settings(data_dir=folder, max_workers=1))) as client:
        yield Api(client)


def test_deleting_frees_the_files_that_nothing_else_uses(api, folder):
    empty = stored(folder)
    first = api.upload(WITH_INPUT, inputs=INPUTS)
    files = stored(folder)["files"]
    second = api.upload(WITH_INPUT, inputs=INPUTS)
    assert stored(folder)["files"] == files

    run = api.start(second, files={"inputs": b'{"x": [0, 0, 0, 1]}'})
    assert len(stored(folder)["files"]) == len(files) + 1
    api.ok("DELETE", f"/runs/{run['id']}", 204)
    api.ok("DELETE", f"/sinks/{first['id']}", 204)
    assert stored(folder)["files"] == files

    api.start(second, files={"inputs": b'{"x": [0, 0, 0, 2]}'})
    api.ok("DELETE", f"/sinks/{second['id']}", 204)
    assert stored(folder) == empty


def test_a_disk_that_fills_during_an_upload_keeps_none_of_it(api, folder, monkeypatch):
    def full(source, target, length):
        target.write(source.read(10))
        raise OSError(errno.ENOSPC, "No space left on device")

    before = stored(folder)
    monkeypatch.setattr(shutil, "copyfileobj", full)
    problem_in(api.send("POST", "/sinks", files={"file": WITH_INPUT}), 507)
    assert stored(folder) == before


def test_a_database_that_fills_keeps_neither_rows_nor_files(api, folder, monkeypatch):
    insert = Database.insert

    def insert_with_no_room_for_sources(database, table, **row):
        if table == "sources":
            database.query("PRAGMA max_page_count = 1")
            row["name"] *= 10_000
        try:
            insert(database, table, **row)
        finally:
            database.query("PRAGMA max_page_count = 1000000")

    before = stored(folder)
    with monkeypatch.context() as patch:
        patch.setattr(Database, "insert", insert_with_no_room_for_sources)
        problem_in(api.send("POST", "/sinks", files={"file": sample("label_loop")}), 507)
    assert stored(folder) == before
    assert api.upload(sample("label_loop"))["tasks"] == 6


def test_a_full_disk_still_lets_a_sink_be_checked_and_deleted(api, folder, monkeypatch):
    query, full = Database.query, sqlite3.OperationalError()
    full.sqlite_errorcode = sqlite3.SQLITE_FULL

    def query_with_room_only_in_the_reserve(database, statement, *values):
        if statement.startswith(("UPDATE", "DELETE")) and (folder / "tasksink.reserve").exists():
            raise full
        return query(database, statement, *values)

    before, sink = stored(folder), api.upload(sample("diamond"))
    run = api.start(sink)
    monkeypatch.setattr(Database, "query", query_with_room_only_in_the_reserve)
    problem_in(api.send("POST", f"/runs/{run['id']}/step"), 507)
    assert api.state(run) == run
    assert api.get(f"/sinks/{sink['id']}/findings")["verdict"] == "proved"
    api.ok("DELETE", f"/sinks/{sink['id']}", 204)
    assert stored(folder) == before
    assert (folder / "tasksink.reserve").stat().st_size


def test_deleting_gives_back_the_space_of_the_database_too(api, folder):
    def size():
        return sum(path.stat().st_size for path in folder.rglob("*") if path.is_file())

    before = size()
    sink = api.upload(sample("diamond").replace(b'"diamond"', b'"%b"' % (b"n" * 2**20)))
    assert size() > before + 2 * 2**20
    api.ok("DELETE", f"/sinks/{sink['id']}", 204)
    assert size() <= before


def test_a_delete_does_not_wait_for_a_backup_that_is_reading(api, folder):
    path = f"/sinks/{api.upload(sample('diamond'))['id']}"
    with (
        closing(sqlite3.connect(folder / "tasksink.sqlite3")) as backup,
        ThreadPoolExecutor() as pool,
    ):
        backup.executescript("BEGIN")
        backup.execute("SELECT * FROM sinks").fetchall()
        # Only a hang takes this long: SQLite would give up after 30 s.
        pool.submit(api.ok, "DELETE", path, 204).result(20)


def test_a_users_own_files_in_the_data_folder_are_left_alone(tmp_path):
    own = [tmp_path / "files" / "notes.txt", tmp_path / "staging" / "site" / "index.html"]
    for path in own:
        path.parent.mkdir(parents=True)
        path.touch()
    Store(tmp_path).close()
    assert sorted(path for path in tmp_path.glob("*/**/*") if path.is_file()) == own


def test_a_second_server_leaves_the_first_ones_uploads_alone(tmp_path):
    with closing(Store(tmp_path)) as first:
        stage = first.staging.new_stage()
        stage.add_source("model", io.BytesIO(b"under way"))
        Store(tmp_path).close()
        assert stage.sources[0].path.read_bytes() == b"under way"


def test_a_newer_data_folder_is_refused_by_its_version(tmp_path):
    Store(tmp_path).close()
    with closing(sqlite3.connect(tmp_path / "tasksink.sqlite3")) as database:
        assert database.execute("PRAGMA user_version").fetchone() == (len(MIGRATIONS),)
        database.execute("PRAGMA user_version = 99")
    with pytest.raises(InputError, match="schema version 99"):
        Store(tmp_path)


def test_a_migration_that_fails_changes_nothing(tmp_path, monkeypatch):
    Store(tmp_path).close()
    grow = "ALTER TABLE runs ADD COLUMN note TEXT"
    monkeypatch.setattr("app.storage.database.MIGRATIONS", [*MIGRATIONS, [grow, "nonsense"]])
    with pytest.raises(InputError, match="nonsense"):
        Store(tmp_path)
    monkeypatch.setattr("app.storage.database.MIGRATIONS", [*MIGRATIONS, [grow]])
    with closing(Database(tmp_path / "tasksink.sqlite3")) as database:
        assert database.query("SELECT note FROM runs") == []
