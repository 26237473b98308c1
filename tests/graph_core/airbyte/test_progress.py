from decimal import Decimal

from graph_core import exact_json
from graph_core.airbyte import messages
from graph_core.airbyte.progress import LastWrite, Progress


def test_progress_is_a_debug_log_to_other_hosts_and_arrives_whole_at_ours():
    sent = Progress(
        {"written": {"vcs_User": 5}},
        {"vcs_User": LastWrite("feed", "2024-01-01T10:00:00Z"), "org_Team": None},
        originals={},
        example={"before": {"price": Decimal("1.50000000000000000001")}, "after": []},
    )
    message = messages.parse(exact_json.encode(messages.progress(sent)))
    assert message["log"] == {"level": "DEBUG", "message": "vcs_User: 5 written"}
    assert Progress.from_message(message) == sent


def test_another_connector_s_members_of_the_same_names_are_ignored():
    assert Progress.from_message(messages.log("INFO", "hi") | {"counts": 7}) == Progress()
