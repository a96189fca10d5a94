import os
import shutil
import subprocess
import tempfile
from pathlib import Path

import pytest
from support.export_targets import DuckDB, Json, Onnx, PostgreSQL, Python, SQLite


def postgres_programs():
    places = [shutil.which("initdb"), *sorted(Path("/usr/lib/postgresql").glob("*/bin/initdb"), reverse=True)]
    if config := shutil.which("pg_config"):
        places.append(
            Path(subprocess.run([config, "--bindir"], capture_output=True, text=True).stdout.strip(), "initdb")
        )
    return next((Path(place).resolve().parent for place in places if place and Path(place).exists()), None)


@pytest.fixture(scope="session")
def postgresql():
    """A server of this process's own, which listens only on a socket in its temporary folder."""
    psycopg = pytest.importorskip("psycopg")
    if not (programs := postgres_programs()):
        pytest.skip("PostgreSQL is not installed")
    user = "nobody" if os.geteuid() == 0 else None  # it refuses to run as root
    # pytest's own folders are closed to other users, and can be too long for a socket's path.
    with tempfile.TemporaryDirectory(dir="/tmp") as folder:
        if user:
            shutil.chown(folder, user)

        def run(program, *arguments):
            command = [programs / program, "-D", f"{folder}/data", *arguments]
            subprocess.run(command, user=user, cwd=folder, check=True, stdout=subprocess.DEVNULL)

        run("initdb", "--auth=trust", "--username=sapwood", "--encoding=UTF8", "--no-locale", "--no-sync")
        options = f"-c listen_addresses='' -k {folder} -p 5432 -c fsync=off -c TimeZone=Asia/Tokyo"
        run("pg_ctl", "start", "--wait", "-l", f"{folder}/log", "-o", options)
        try:
            with psycopg.connect(host=folder, port=5432, user="sapwood", dbname="postgres", autocommit=True) as link:
                yield PostgreSQL(link)
        finally:
            run("pg_ctl", "stop", "--wait", "--mode=immediate")


@pytest.fixture(scope="session")
def duckdb():
    return DuckDB(pytest.importorskip("duckdb").connect(config={"threads": 1, "autoinstall_known_extensions": False}))


@pytest.fixture
def sqlite():
    target = SQLite()
    yield target
    target.link.close()


@pytest.fixture(params=["sqlite", "duckdb", "postgresql"])
def database(request):
    return request.getfixturevalue(request.param)


@pytest.fixture(params=["sqlite", "duckdb", "postgresql", "python", "onnx", "json"])
def target(request):
    plain = {"python": Python, "onnx": Onnx, "json": Json}
    return plain[request.param]() if request.param in plain else request.getfixturevalue(request.param)
