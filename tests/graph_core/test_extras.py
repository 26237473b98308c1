import json

import pytest

from graph_core import extras
from graph_core.errors import ConfigError

GIT = {"vcs_info": {"vcs": "git", "commit_id": "abc"}}


@pytest.mark.parametrize(
    ("installed_from", "arguments"),
    [
        ({"url": "file:///usr", "dir_info": {}}, "'/usr[s3]'"),
        ({"url": "file:///us%72", "dir_info": {"editable": True}}, "-e '/usr[s3]'"),
        ({"url": "file:///no/such/folder", "dir_info": {}}, "'graphferry[s3]'"),
        ({"url": "https://me:k@y@host/g?t=1", **GIT}, "'graphferry[s3] @ git+https://host/g@abc'"),
        ({"url": "ssh://git@host/g", **GIT}, "'graphferry[s3] @ git+ssh://git@host/g@abc'"),
        ({"url": "https://token@host/g.whl", "archive_info": {}}, "'graphferry[s3]'"),
    ],
)
def test_the_hint_installs_from_where_graphferry_came(
    tmp_path, monkeypatch, installed_from, arguments
):
    (record := tmp_path / "graphferry-1.dist-info").mkdir()
    (record / "direct_url.json").write_text(json.dumps(installed_from))
    monkeypatch.syspath_prepend(tmp_path)
    with pytest.raises(ConfigError) as raised:
        extras.require("s3", "no_such_module", purpose="S3")
    assert str(raised.value) == f"S3 needs no_such_module. Install it with: pip install {arguments}"
