import re
from html import unescape

import pytest

from graph_core.errors import ConfigError
from tests.support.migrations import AWKWARD, NESTED, memory, migrate, spread_write

EMAIL = {"platform": "Email", "to": "ada@example.com; bob@example.com"}


def cells(mail):
    rows = re.findall("<tr>(.*)</tr>", mail.html)
    return [re.findall("<t[hd][^>]*>(.*?)</t[hd]>", row) for row in rows]


def test_the_mail_has_the_first_rows_and_counts_the_rest(start_mail):
    inbox = start_mail("smtp")
    rows = [{"<a>": text} for text in ("<img src=x>", None, "", "x" * 99, "left", "out")]
    result = migrate(memory(rows), EMAIL | {"subject": "Zoë\nBcc: x", "limit": "4", "truncate": 12})
    (mail,) = inbox.mails
    assert (mail.to, mail["Subject"]) == (["ada@example.com", "bob@example.com"], "Zoë Bcc: x")
    shown = ["&lt;a&gt;", "&lt;img src=x&gt;", "<i>null</i>", "", "x" * 11 + "…"]
    assert cells(mail) == [[cell] for cell in shown]
    assert "6 rows, 2 not shown." in mail.html
    assert mail.text.splitlines()[:5] == ["6 rows, 2 not shown.", "", "<a>", "<img src=x>", "NULL"]
    assert result.rows == 6


def test_awkward_values_are_shown_exactly_and_a_spread_load_sends_one_mail(start_mail):
    inbox = start_mail()
    spread_write(EMAIL | {"platform": "email"}, AWKWARD)
    migrate(memory(NESTED), EMAIL)
    awkward, nested = map(cells, inbox.mails)
    assert len(awkward) == 1 + len(AWKWARD)
    assert awkward[1][1:3] == [str(2**63 - 1), "1234567890123456789012.0123456789"]
    assert unescape(nested[1][1]) == '["a",null,""]'


@pytest.mark.parametrize(
    ("to", "reason", "mails"),
    [("gone@x.org", "refused gone@x.org", 0), ("a@x.org, gone@x.org", "not for gone@x.org", 1)],
)
def test_a_refused_recipient_fails_the_migration(start_mail, to, reason, mails):
    inbox = start_mail()
    assert reason in migrate(memory(NESTED), EMAIL | {"to": to}, fails=True, no_of_retries=2).error
    assert len(inbox.mails) == mails


def test_a_source_that_fails_sends_nothing(start_mail):
    inbox = start_mail()
    migrate(memory(NESTED, then_raise=OSError("lost")), EMAIL, fails=True)
    assert inbox.mails == []


def test_with_no_recipient_it_goes_to_those_who_get_the_report(start_mail):
    inbox = start_mail()
    migrate(memory(NESTED), {"platform": "Email"}, useremailaddress="cy@example.com")
    migrate(memory(NESTED), EMAIL | {"to": "ada@example.com"}, useremailaddress="cy@example.com")
    assert [mail.to for mail in inbox.mails] == [["cy@example.com"], ["ada@example.com"]]
    with pytest.raises(ConfigError, match="here or in the job's useremailaddress"):
        migrate(memory(NESTED), {"platform": "Email"})


def test_it_needs_a_server_and_an_address(monkeypatch):
    monkeypatch.delenv("GRAPHFERRY_SMTP_URL", raising=False)
    assert "GRAPHFERRY_SMTP_URL" in migrate(memory(NESTED), EMAIL, fails=True).error
    with pytest.raises(ConfigError, match="'ada' is not a mail address"):
        migrate(memory(NESTED), EMAIL | {"to": "ada"})
