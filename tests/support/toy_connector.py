"""Someone else's connector, as source or destination. It does what its config says.

Its first record tells what it was given. It needs only Python, so it also runs in an image.
"""

import hashlib
import json
import os
import sys
import time
from pathlib import Path

TEXT = {"type": "string"}
LOGINS = [
    {"title": "None", "properties": {"kind": {"const": "none"}}},
    {
        "title": "PIN",
        "required": ["pin"],
        "properties": {"kind": {"const": "pin"}, "pin": TEXT | {"airbyte_secret": True}},
    },
]
SPEC = {
    "required": ["name", "login"],
    "properties": {
        "count": {"type": "integer", "order": 1, "default": 5},
        "name": TEXT | {"order": 0, "description": "What to call it."},
        "login": {"type": "object", "order": 2, "oneOf": LOGINS},
    },
}
STREAMS = [
    {"name": "a", "json_schema": {}, "supported_sync_modes": ["full_refresh", "incremental"]},
    {"name": "b", "json_schema": {}, "supported_sync_modes": ["full_refresh"]},
]


def send(message):
    line = json.dumps(message, ensure_ascii=False).encode() + b"\n"
    sys.stdout.buffer.write(line)
    sys.stdout.buffer.flush()


def record(data):
    return {"type": "RECORD", "record": {"stream": "a", "emitted_at": 1, "data": data}}


def flood(count):
    return ({"n": n, "text": "é✓𝄞" * (n % 900)} for n in range(count))


def digest(rows):
    total = hashlib.sha256()
    for row in rows:
        total.update(json.dumps(row).encode())
    return total.hexdigest()


def read(config, told):
    send(record(told))
    for row in flood(config.get("flood", 0)):
        send(record(row))


def write(config, told):
    time.sleep(config.get("pause", 0))
    messages = [json.loads(line) for line in sys.stdin.buffer]
    rows = [m["record"]["data"] for m in messages if m["type"] == "RECORD"]
    for message in messages:
        if message["type"] == "STATE":
            send(message)
    send(record(told | {"input": messages[:20], "digest": digest(rows[1:])}))


def main(command, *words):
    pairs = zip(words[::2], words[1::2], strict=True)
    files = {flag[2:]: json.loads(Path(path).read_bytes()) for flag, path in pairs}
    config = files.get("config", {})
    if command == "spec":
        return send({"type": "SPEC", "spec": {"connectionSpecification": SPEC}})
    if command == "discover":
        return send({"type": "CATALOG", "catalog": {"streams": STREAMS}})
    if command == "check":
        status = {"status": config.get("check", "SUCCEEDED"), "message": "the toy is broken"}
        return send({"type": "CONNECTION_STATUS", "connectionStatus": status})
    variables = {name: os.environ.get(name) for name in ("LOG_LEVEL", "TOY")}
    {"read": read, "write": write}[command](config, files | variables | {"uid": os.getuid()})
    for message in config.get("say", ()):
        send(message)
    print(config.get("mutter", ""), end="", file=sys.stderr, flush=True)
    time.sleep(config.get("linger", 0))
    return config.get("exit")


if __name__ == "__main__":
    sys.exit(main(*sys.argv[1:]))
