"""The platforms print nothing, and change no setting of the libraries that their host may use."""

import json
import logging
import subprocess
import sys
from http.server import BaseHTTPRequestHandler, HTTPServer
from threading import Thread

import pytest

from tests.support.migrations import end

HOST = """
import logging, socket, threading, fastavro
from graph_core.errors import GraphferryError
from graphferry.migrations.formats import avro, ddl
from graphferry.migrations.platforms import elastic, sftp

def hang_up():
    listener.accept()[0].close()

listener = socket.create_server(("127.0.0.1", 0))
threading.Thread(target=hang_up).start()
keys = {"platform": "sftp", "host": "127.0.0.1", "port": listener.getsockname()[1], "path": "a"}
keys |= {"login": "u", "password": "p-word", "fileformat": "csv", "hostkey": "SHA256:a"}
source = sftp.SOURCE.parse(keys, "source")
try:
    with source.explaining_errors():
        source.scan()
except GraphferryError:
    print("refused")
try:
    ddl.parse_ddl("a INT) NO SUCH CLAUSE (b")
except ValueError:
    print("refused")
print([logging.getLogger(name).level for name in ("opensearch", "paramiko", "sqlglot")])
print("fixed-duration" in fastavro.read.LOGICAL_READERS)
"""


def test_drivers_keep_their_settings_and_print_nothing_when_they_fail():
    done = subprocess.run([sys.executable, "-c", HOST], capture_output=True, text=True)
    assert (done.stdout.splitlines(), done.stderr) == (["refused"] * 2 + ["[0, 0, 0]", "True"], "")


class Deprecating(BaseHTTPRequestHandler):
    def do_GET(self):
        self.send_response(200)
        self.send_header("Warning", '299 Elasticsearch "It is deprecated."')
        self.end_headers()
        self.wfile.write(json.dumps({"version": {"number": "7.1"}, "name": "private"}).encode())

    def log_message(self, *_):
        pass


@pytest.mark.filterwarnings("error")
def test_elastic_logs_no_reply_and_raises_no_warning(caplog):
    caplog.set_level(logging.DEBUG)
    caplog.set_level(logging.DEBUG, "opensearch")
    with HTTPServer(("127.0.0.1", 0), Deprecating) as server:
        Thread(target=server.handle_request, daemon=True).start()
        keys = {"platform": "elastic", "clustername": "127.0.0.1", "port": server.server_port}
        with end("source", keys | {"index": "i"}).connected() as client:
            assert not client.has_types
    assert "private" not in caplog.text
