"""Downloads ahead of time what `make test-all` would otherwise wait for."""

import os
from concurrent.futures import ThreadPoolExecutor

from tests.support import engine, github, postgraphile, servers
from tests.support.hasura.postgres import install_postgis
from tests.support.installed import (
    FAKER,
    JSDOM,
    MERMAID,
    PYAIRBYTE,
    STRAWBERRY,
    from_npm,
    from_pypi,
)

_DEBIAN = {
    "java": "default-jre-headless",
    "pg_ctlcluster": "postgresql",
    "mariadbd": "mariadb-server",
    "influxd": "influxdb",
}
_CONDA = ("mongodb", "minio-server", "vault", "opensearch=2.19.1")
_NPM = (*postgraphile.PACKAGES.values(), github.PACKAGE, MERMAID, JSDOM)


def _debian():
    for program, package in (
        _DEBIAN | ({"qemu-x86_64": "qemu-user"} if servers.IS_ARM else {})
    ).items():
        servers.from_debian(program, package)
    install_postgis()
    if "DOCKER_HOST" not in os.environ:
        engine.podman()


if __name__ == "__main__" and not os.geteuid():
    with ThreadPoolExecutor(3) as pool:
        lanes = [
            pool.submit(_debian),
            pool.submit(lambda: [servers.from_conda(package) for package in _CONDA]),
            pool.submit(lambda: [from_pypi(name) for name in (PYAIRBYTE, FAKER)]),
            pool.submit(lambda: [from_npm(package) for package in _NPM]),
            pool.submit(from_pypi, *STRAWBERRY),
        ]
    for lane in lanes:
        lane.result()
