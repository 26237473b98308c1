"""A real PostgreSQL on loopback, which asks for a password and offers TLS."""

import os
import shutil
from pathlib import Path
from uuid import uuid4

import psycopg
import pytest

from tests.support import servers
from tests.support.installed import shell

PASSWORD = "pg-s3cret"


def certificate(folder):
    """Self-signed, and good for 127.0.0.1 only. Gives its file and its key's."""
    files = folder / "server.crt", folder / "server.key"
    shell(
        *("openssl", "req", "-x509", "-newkey", "ec", "-pkeyopt", "ec_paramgen_curve:P-256"),
        *("-nodes", "-subj", "/CN=127.0.0.1"),
        *("-addext", "subjectAltName=IP:127.0.0.1", "-out", files[0], "-keyout", files[1]),
    )
    return files


def start(folder, settings=("fsync=off", "timezone=Asia/Kathmandu", "datestyle=SQL,DMY")):
    """The odd settings show up whatever relies on a server's defaults."""
    servers.from_debian("pg_ctlcluster", "postgresql")
    programs = max(Path("/usr/lib/postgresql").glob("*/bin"))
    user = None if os.geteuid() else "postgres"
    (folder / "password").write_text(PASSWORD)
    crt, key = certificate(folder)
    for path in (folder, key) if user else ():
        shutil.chown(path, user)
    options = ("-A", "md5", "-U", "postgres", "--pwfile=password", "-E", "UTF8", "--locale=C")
    shell(programs / "initdb", "-D", "db", "--no-sync", *options, user=user, cwd=folder)
    facts = {"port": servers.free_port(), "certificate": str(crt)}
    settings = (*settings, "ssl=on", f"ssl_cert_file={crt}", f"ssl_key_file={key}")
    command = [programs / "postgres", "-D", "db", "-h", "127.0.0.1", "-p", facts["port"], "-k", ""]
    command += [f"--{setting}" for setting in settings]
    servers.launch(folder, command, port=facts["port"], is_ready=Postgres(**facts).is_up, user=user)
    return facts


class Postgres:
    def __init__(self, port, certificate):
        self.port, self.certificate = port, certificate

    def keys(self, table=None, **more):
        """A job's keys, by default for a table that does not exist yet."""
        place = {"platform": "postgres", "server": "127.0.0.1", "port": self.port}
        login = {"database": "postgres", "login": "postgres", "password": PASSWORD}
        return place | login | {"table": table or f"t{uuid4().hex[:12]}"} | more

    def connect(self, database="postgres"):
        address = f"postgresql://postgres@127.0.0.1:{self.port}/{database}?sslmode=disable"
        return psycopg.connect(address, password=PASSWORD, autocommit=True)

    def sql(self, statement):
        """Runs it with PostgreSQL's own driver, and gives the rows if there are any."""
        with self.connect() as connection:
            cursor = connection.execute(statement)
            return cursor.fetchall() if cursor.description else None

    def is_up(self):
        try:
            return self.sql("select 1")
        except psycopg.OperationalError:
            return False


@pytest.fixture(scope="session")
def postgres():
    return Postgres(**servers.shared("postgres", start))
