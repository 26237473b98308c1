import pytest

from destination_graph import DestinationConfig, write_records
from tests.support.faults import user_record


def test_rows_before_a_failure_of_the_records_are_stored_and_counted(dst):
    def records():
        yield user_record("a")
        raise OSError("the file is gone")

    told = []
    config = DestinationConfig.parse({"edition_configs": dst.endpoint})
    with pytest.raises(OSError, match="the file is gone"):
        write_records(config, records(), told.append)

    assert dst.column("vcs_User", "uid") == ["a"]
    assert told[0].counts == {"written": {"vcs_User": 1}}
