"""A throwaway PostgreSQL from the system's binaries, with its default durability."""

import itertools
import os
import shutil
import subprocess
import tempfile
from pathlib import Path

import psycopg

from tests.support.processes import free_port
from tests.support.programs import program


class Postgres:
    def __init__(self, *settings, parent=None, launcher=()):
        installed = sorted(Path("/usr/lib/postgresql").glob("*/bin"), reverse=True)
        self._bin = Path(program("pg_ctl", *installed)).resolve().parent
        self._user = "nobody" if os.geteuid() == 0 else None  # PostgreSQL refuses to run as root.
        self._launcher = launcher
        self._folder = Path(tempfile.mkdtemp(prefix="gate-postgres-", dir=parent))
        self._schemas = itertools.count()
        self.port = free_port()
        self.url = f"postgresql://gate@127.0.0.1:{self.port}/postgres"
        self._settings = [
            f"port={self.port}",
            "listen_addresses=127.0.0.1",
            "unix_socket_directories=",
            *settings,
        ]

    def __enter__(self):
        if self._user:
            shutil.chown(self._folder, self._user)
        self._run("initdb", "--username=gate", "--auth=trust", "--encoding=UTF8", "--no-locale", "--no-sync")
        self.start()
        return self

    def __exit__(self, *_):
        self._run("pg_ctl", "stop", "--mode=immediate", check=False)
        shutil.rmtree(self._folder)

    def start(self):
        options = " ".join(f"-c {setting}" for setting in self._settings)
        self._run("pg_ctl", "start", "--wait", f"--log={self._folder}/log", "--options", options)

    def crash(self):
        self._run("pg_ctl", "stop", "--mode=immediate")

    def execute(self, sql):
        with psycopg.connect(self.url, autocommit=True) as connection:
            connection.execute(sql)

    def new_url(self):
        """An empty store. A schema is as separate as a database here, and far quicker to make."""
        name = f"gate_{next(self._schemas)}"
        self.execute(f"CREATE SCHEMA {name}")
        return f"{self.url}?options=-csearch_path%3D{name}"

    def _run(self, name, *arguments, check=True):
        command = [*self._launcher, self._bin / name, "--pgdata", self._folder / "data", *arguments]
        done = subprocess.run(command, user=self._user, cwd=self._folder, capture_output=True, text=True)
        assert done.returncode == 0 or not check, done.stdout + done.stderr
