"""A real MariaDB on loopback, which asks for a password and offers TLS.

With GRAPHFERRY_TEST_MYSQL=9.6 it is that version of MySQL, which takes minutes to start on Arm.
"""

import getpass
import os
from contextlib import closing
from uuid import uuid4

import pymysql
import pytest

from tests.support import servers
from tests.support.installed import shell
from tests.support.postgres_server import certificate

VERSION = os.environ.get("GRAPHFERRY_TEST_MYSQL")
PASSWORD = "my-s3crét"
_SETUP = f"""
set names utf8mb4;
create database shop;
create user app@'127.0.0.1' identified by '{PASSWORD}';
grant all on *.* to app@'127.0.0.1' with grant option;
"""


def _mariadb(options):
    program = servers.from_debian("mariadbd", "mariadb-server")
    options = [*options, "--innodb-log-file-size=8M"]
    shell("mariadb-install-db", *options, "--skip-test-db")
    return [program, *options]


def _mysql(options):
    package = f"mysql-server={VERSION}"
    command = [*servers.conda_program(package, "mysqld"), *options]
    command += [f"--basedir={servers.from_conda(package)}", "--innodb-use-native-aio=0"]
    command += ["--skip-log-bin", "--performance-schema=0", "--auto-generate-certs=0"]
    shell(*command, "--initialize-insecure")
    return [*command, "--mysqlx=0"]


def start(folder):
    """Its lax mode, zone and Latin-1 show up whatever relies on a server's defaults."""
    options = ["--no-defaults", f"--datadir={folder}/db", f"--user={getpass.getuser()}"]
    command = (_mysql if VERSION else _mariadb)([*options, "--innodb-flush-log-at-trx-commit=0"])
    (folder / "setup.sql").write_text(_SETUP)
    crt, key = certificate(folder)
    facts = {"port": servers.free_port(), "certificate": str(crt)}
    command += ["--bind-address=127.0.0.1", f"--port={facts['port']}"]
    command += [f"--socket={folder}/socket", f"--init-file={folder}/setup.sql"]
    command += [f"--ssl-cert={crt}", f"--ssl-key={key}", "--skip-name-resolve"]
    command += ["--sql-mode=", "--default-time-zone=+05:45", "--character-set-server=latin1"]
    servers.launch(folder, command, port=facts["port"], is_ready=MySql(**facts).is_up)
    return facts


class MySql:
    def __init__(self, port, certificate):
        self.port, self.certificate = port, certificate

    def keys(self, table=None, **more):
        """A job's keys, by default for a table that does not exist yet."""
        place = {"platform": "mysql", "server": "127.0.0.1", "port": self.port}
        login = {"database": "shop", "login": "app", "password": PASSWORD}
        return place | login | {"table": table or f"t{uuid4().hex[:12]}"} | more

    def connect(self):
        return pymysql.connect(
            host="127.0.0.1",
            port=self.port,
            database="shop",
            user="app",
            password=PASSWORD.encode(),
            autocommit=True,
            ssl_disabled=True,
            client_flag=pymysql.constants.CLIENT.MULTI_STATEMENTS,
        )

    def sql(self, statement):
        """Runs it with the driver alone, and gives the rows."""
        with closing(self.connect()) as connection, connection.cursor() as cursor:
            cursor.execute(statement)
            return list(cursor.fetchall())

    def is_up(self):
        try:
            return self.sql("select 1")
        except pymysql.OperationalError:
            return False


@pytest.fixture(scope="session")
def mysql():
    return MySql(**servers.shared("mysql" if VERSION else "mariadb", start))
