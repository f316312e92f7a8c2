"""A real PostgreSQL server on 127.0.0.1, with a password, and a real PgBouncer in front of it."""

import os
import shutil
import signal
import subprocess
import tempfile
from pathlib import Path

import pytest

from .listening import free_port, frozen, kill_server, wait_until

_DEBIAN = sorted(Path("/usr/lib/postgresql").glob("*/bin"), reverse=True)
INITDB = shutil.which("initdb", path=os.pathsep.join([*map(str, _DEBIAN), *os.get_exec_path()]))
needs_postgres = pytest.mark.skipif(not INITDB or os.name == "nt", reason="needs initdb (Debian: postgresql)")
PGBOUNCER = shutil.which("pgbouncer", path=os.pathsep.join(["/usr/sbin", *os.get_exec_path()]))
needs_pgbouncer = pytest.mark.skipif(not (INITDB and PGBOUNCER), reason="needs postgresql and pgbouncer")


class Postgres:
    """`with Postgres() as server:`. It has its own temporary folder, since it refuses to run as root."""

    user = "tester"
    password = "s3cret p@ss/word"

    def __enter__(self):
        self.folder = Path(tempfile.mkdtemp(prefix="fst-postgres-"))
        self.port = free_port()
        self.account = {"user": "nobody"} if os.geteuid() == 0 else {}
        (self.folder / "password").write_text(self.password)
        if self.account:
            for path in (self.folder, self.folder / "password"):
                shutil.chown(path, "nobody")
        options = ["--auth=scram-sha-256", "--pwfile=password", "--no-sync", "--encoding=UTF8", "--locale=C"]
        subprocess.run(
            [INITDB, "-D", "data", "-U", self.user, *options],
            cwd=self.folder,
            check=True,
            stdout=subprocess.DEVNULL,
            **self.account,
        )
        self.start()
        return self

    def __exit__(self, *_):
        self.stop()
        shutil.rmtree(self.folder)

    @property
    def connection(self):
        """An entry for `connections` in the postgres plugin's config."""
        login = {"user": self.user, "password": self.password}
        return {"host": "127.0.0.1", "port": self.port, "database": "postgres", **login}

    def connect(self):
        import psycopg

        settings = self.connection
        return psycopg.connect(dbname=settings.pop("database"), autocommit=True, **settings)

    def rows(self, sql):
        """Run SQL over a connection of the test's own."""
        with self.connect() as connection:
            cursor = connection.execute(sql)
            return cursor.fetchall() if cursor.description else None

    def start(self):
        log = self.folder / "log"
        settings = ["listen_addresses=127.0.0.1", "unix_socket_directories=", "fsync=off", "timezone=UTC"]
        with log.open("w") as output:
            self.process = subprocess.Popen(
                [Path(INITDB).with_name("postgres"), "-D", "data", "-p", str(self.port)]
                + [f"--{setting}" for setting in settings],
                cwd=self.folder,
                stdin=subprocess.DEVNULL,
                stderr=output,
                **self.account,
            )
        wait_until(lambda: "ready to accept connections" in log.read_text() or self.process.poll())
        assert self.process.poll() is None, log.read_text()

    def stop(self):
        self.process.send_signal(signal.SIGQUIT)
        self.process.wait()

    def kill(self):
        """End the server with no word to its clients. `start` recovers it."""
        kill_server(self.process, "postgres")

    def frozen(self):
        return frozen(self.process, "postgres")


class PgBouncer:
    """`with PgBouncer(server) as pooler:`. It is in transaction mode, and hands out its backends in turn."""

    def __init__(self, server):
        self.server = server

    def __enter__(self):
        server, self.port = self.server, free_port()
        (server.folder / "users").write_text(f'"{server.user}" "{server.password}"\n')
        (server.folder / "pgbouncer.ini").write_text(
            f"[databases]\npostgres = host=127.0.0.1 port={server.port} connect_query='SET work_mem = 7168'\n"
            f"[pgbouncer]\nlisten_addr = 127.0.0.1\nlisten_port = {self.port}\nunix_socket_dir =\n"
            "auth_type = scram-sha-256\nauth_file = users\n"
            "pool_mode = transaction\ndefault_pool_size = 4\nserver_round_robin = 1\n"
        )
        log = server.folder / "pgbouncer.log"
        with log.open("w") as output:
            self.process = subprocess.Popen(
                [PGBOUNCER, "pgbouncer.ini"],
                cwd=server.folder,
                stdin=subprocess.DEVNULL,
                stderr=output,
                **server.account,
            )
        wait_until(lambda: "process up" in log.read_text() or self.process.poll())
        assert self.process.poll() is None, log.read_text()
        return self

    def __exit__(self, *_):
        self.process.kill()
        self.process.wait()

    @property
    def connection(self):
        return self.server.connection | {"port": self.port}

    connect = Postgres.connect
