from datetime import UTC, datetime

import pytest

from graph_core import secrets
from graphferry.migrations.reports.mail import Recipients
from graphferry.migrations.reports.model import MigrationReport, MigrationResult
from tests.support.mail_server import PASSWORD
from tests.support.servers import free_port

NOON = datetime(2027, 1, 2, 12, tzinfo=UTC)
ADA = Recipients(("ada@example.com",))


def report(status="failed", name="nightly", error="It <b>broke</b>."):
    times = {"started_at": NOON, "ended_at": NOON.replace(minute=5)}
    good = {"status": "succeeded", "rows": 1234, "verification": "passed"}
    results = [
        MigrationResult(
            sources=["sqlite a", "s3 <img src=x>"], destination="sqlite Zoë", **good, **times
        ),
        MigrationResult(
            sources=["sqlite c"], destination="sqlite d", status="failed", error=error, **times
        ),
    ]
    return MigrationReport(name=name, status=status, migrations=results, **times)


@pytest.mark.parametrize("scheme", ["smtp", "smtps", "smtp+plain"])
def test_the_mail_has_each_migration_in_both_parts(start_mail, scheme):
    inbox = start_mail(scheme)
    assert ADA.send_report(report()) == []
    (mail,) = inbox.mails
    assert (mail.to, mail["Subject"]) == (["ada@example.com"], "graphferry nightly: failed")
    assert bool(inbox.logins) == (scheme != "smtp+plain")
    for fact in ("sqlite a", "Zoë", "12:00:00 UTC", "12:05:00 UTC", "1,234", "passed", "broke"):
        assert fact in mail.text
        assert fact in mail.html
    assert "&lt;img src=x&gt;" in mail.html
    assert "<b>broke" not in mail.html
    assert "  Result: succeeded" in mail.text


def test_a_secret_is_hidden_before_escaping_could_disguise_it(start_mail):
    inbox = start_mail()
    secrets.hide("p<a&ss>word")
    ADA.send_report(report(error="Login p<a&ss>word failed."))
    assert "Login **** failed." in inbox.mails[0].html
    assert "Login **** failed." in inbox.mails[0].text


@pytest.mark.parametrize(("status", "count"), [("succeeded", 2), ("failed", 3), ("interrupted", 3)])
def test_the_failure_address_hears_only_of_failures(start_mail, status, count):
    inbox = start_mail()
    job = {
        "useremailaddress": "a@x.org; B <b@x.org>",
        "failureemailaddress": ["c@x.org", "b@x.org"],
    }
    Recipients.of(job).send_report(report(status))
    assert inbox.mails[0].to == ["a@x.org", "b@x.org", "c@x.org"][:count]


@pytest.mark.parametrize(
    "name", ["a\r\nBcc: b@x.org", "=?utf-8?q?a=0D=0ABcc:_b@x.org?=", "a\u2028\ud800" + "é" * 999]
)
def test_a_name_cannot_break_the_headers(start_mail, name):
    inbox = start_mail()
    assert ADA.send_report(report(name=name)) == []
    (mail,) = inbox.mails
    assert (mail["Bcc"], mail["Auto-Submitted"]) == (None, "auto-generated")
    assert mail["Subject"].isprintable()


def test_bad_addresses_are_named_and_the_others_get_the_mail(start_mail):
    inbox = start_mail()
    job = {"useremailaddress": "a@x.org, gone@x.org, ${UNSET_ONE}, b@x.org\nBcc: c@x.org"}
    faults = " ".join(Recipients.of(job).send_report(report()))
    assert inbox.mails[0].to == ["a@x.org"]
    assert all(part in faults for part in ("gone@x.org", "UNSET_ONE", "Bcc"))


@pytest.mark.parametrize("scheme", ["smtp", "smtps"])
@pytest.mark.parametrize("fault", ["unknown authority", "other host"])
def test_an_untrusted_server_gets_no_password(start_mail, monkeypatch, scheme, fault):
    inbox = start_mail(scheme)
    if fault == "other host":
        monkeypatch.setenv("GRAPHFERRY_SMTP_URL", inbox.url.replace("localhost", "127.0.0.1"))
    else:
        monkeypatch.delenv("SSL_CERT_FILE")
    assert "certificate verify failed" in ADA.send_report(report())[0]
    assert inbox.logins == inbox.mails == []


@pytest.mark.parametrize(
    ("url", "reason"),
    [
        ("smtp://ferry:hunter22@127.0.0.1:PORT", "it has no STARTTLS"),
        ("smtp+plain://ferry:hunter22@127.0.0.1:PORT", "in the clear"),
        ("smtp://ferry:hunter22/x@127.0.0.1:PORT", "%2F"),
        ("127.0.0.1:PORT", "must be smtp://"),
        ("smtp://127.0.0.1:CLOSED", "Connection refused"),
        ("", "No mail server is set up"),
    ],
)
def test_a_server_that_cannot_be_used_is_explained(start_mail, monkeypatch, url, reason):
    inbox = start_mail()
    url = url.replace("PORT", inbox.url.rpartition(":")[2]).replace("CLOSED", str(free_port()))
    monkeypatch.setenv("GRAPHFERRY_SMTP_URL", url)
    (fault,) = ADA.send_report(report())
    assert reason in fault
    assert "hunter22" not in fault
    assert inbox.logins == inbox.mails == []


def test_a_wrong_password_is_not_shown(start_mail, monkeypatch):
    monkeypatch.setenv("GRAPHFERRY_SMTP_URL", start_mail("smtp").url.replace("word@", "word2@"))
    (fault,) = ADA.send_report(report())
    assert "refused the user or password" in fault
    assert PASSWORD not in fault
