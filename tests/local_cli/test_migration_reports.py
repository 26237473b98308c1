import json
from pathlib import Path

import pytest

from tests.support.programs import graphferry
from tests.support.service import job

TO = {"useremailaddress": "ada@example.com", "failureemailaddress": "ops@example.com"}


def migrate(document, *flags, **options):
    Path("job.json").write_text(json.dumps(document))
    return graphferry("migrate", "job.json", *flags, **options)


def test_one_failure_of_two_is_mailed_with_both_outcomes(start_mail):
    inbox = start_mail()
    good = {key: job()[key] for key in ("source", "destination")}
    bad = good | {"source": good["source"] | {"path": "missing.csv"}}
    migrate(TO | {"migrations": [good, bad]}, "--report", "report.HTML", expect=1)
    (mail,) = inbox.mails
    assert (mail.to, mail["Subject"]) == (list(TO.values()), "graphferry job: failed")
    assert mail.html.splitlines() == Path("report.HTML").read_text().splitlines()
    assert all(fact in mail.html for fact in ("<dd>succeeded", "<dd>failed", "missing.csv"))


@pytest.mark.parametrize(
    ("path", "flags", "reason"),
    [
        ("${UNSET_ONE}", [], "UNSET_ONE"),
        ("people.csv", ["--report", "no/report.html"], "Cannot write the report"),
        ("people.csv", ["--report", "people.csv"], "would overwrite the job, or a file"),
    ],
)
def test_a_failure_before_the_first_migration_is_mailed(start_mail, path, flags, reason):
    inbox = start_mail()
    Path("inner.json").write_text(json.dumps(job(source={"path": path}, **TO)))
    assert reason in migrate({"jsoninputfile": {"path": "inner.json"}}, *flags, expect=1).stderr
    assert inbox.mails[0].to == list(TO.values())
    assert reason in inbox.mails[0].text
    assert not Path("out").exists()
    assert "Zoë" in Path("people.csv").read_text()


def test_without_a_mail_server_the_run_says_so_and_succeeds():
    done = migrate(job(**TO), "--report", "report.json", env={"GRAPHFERRY_SMTP_URL": None})
    report = json.loads(Path("report.json").read_text())
    assert report["status"] == "succeeded"
    assert "No mail server" in report["notes"][0]
    assert "No mail server" in done.stderr
