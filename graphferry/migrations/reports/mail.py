"""Sends mail through the server that the environment names."""

import os
import re
import smtplib
import ssl
from collections.abc import Iterable, Iterator, Sequence
from contextlib import closing, suppress
from dataclasses import dataclass, field
from email import policy
from email.message import EmailMessage
from email.utils import formatdate, make_msgid
from typing import Self
from urllib.parse import unquote, urlsplit

from graph_core import secrets
from graph_core.errors import ConfigError, GraphferryError
from graph_core.exact_json import JsonObject
from graphferry.migrations.reports.model import MigrationReport
from graphferry.migrations.reports.page import job_page
from graphferry.migrations.syntax import placeholders
from graphferry.reports.html_page import as_html
from graphferry.reports.plain_text import as_text

URL_VARIABLE, SENDER_VARIABLE = "GRAPHFERRY_SMTP_URL", "GRAPHFERRY_MAIL_FROM"
TIMEOUT_SECONDS = 30
_PORTS = {"smtp": 587, "smtps": 465, "smtp+plain": 25}
_ADDRESS = r"[\w.+'%&=/#!$*^{|}~-]+@[\w.-]+"
_MAILBOX = re.compile(rf"(?a)({_ADDRESS})|[^<>@\r\n]*<({_ADDRESS})>")


def address(text: str) -> str:
    """Parses `a@b` or `Name <a@b>`, and gives `a@b`. Raises ValueError."""
    if not (found := _MAILBOX.fullmatch(text.strip())):
        raise ValueError(f"{text!r} is not a mail address in ASCII, such as ada@example.com")
    return found[1] or found[2]


def split(lists: Iterable[str]) -> list[str]:
    """Splits lists of addresses at commas and semicolons, and drops repeats."""
    parts = (part.strip() for text in lists for part in re.split("[,;]", text))
    return list(dict.fromkeys(filter(None, parts)))


@dataclass(frozen=True)
class Server:
    """An SMTP server, with the login and the sender's address."""

    scheme: str
    host: str
    port: int
    sender: str
    user: str
    password: str = field(repr=False)

    @classmethod
    def from_environment(cls) -> Self:
        given, sender = os.environ.get(URL_VARIABLE, "").strip(), os.environ.get(SENDER_VARIABLE)
        if not (given and sender):
            raise ConfigError(
                f"No mail server is set up. Set {URL_VARIABLE} and {SENDER_VARIABLE}."
            )
        try:
            url = urlsplit(given)
            rest = url.path.strip("/") + url.query + url.fragment
            if url.scheme not in _PORTS or not url.hostname or rest:
                raise ValueError
            port = url.port or _PORTS[url.scheme]
        except ValueError:  # Its own words could quote the password.
            raise ConfigError(
                f"{URL_VARIABLE} must be smtp://USER:PASSWORD@HOST:PORT, or the same with smtps:// "
                "or smtp+plain://. In a password, write # / ? [ ] as %23 %2F %3F %5B %5D."
            ) from None
        user, password = unquote(url.username or ""), unquote(url.password or "")
        secrets.hide(password)
        if url.scheme == "smtp+plain" and (user or password):
            raise ConfigError("smtp+plain:// would send the password in the clear. Use smtp://.")
        if not (user + password).isascii():
            raise ConfigError(f"The user and password in {URL_VARIABLE} must be ASCII.")
        try:
            return cls(url.scheme, url.hostname, port, address(sender), user, password)
        except ValueError as error:
            raise ConfigError(f"{SENDER_VARIABLE}: {error}.") from None

    def send(self, to: Sequence[str], subject: str, text: str, html: str) -> list[str]:
        """Sends a mail. Gives the addresses that the server refused, or raises if it took none."""
        message = self._message(to, subject, text, html)
        try:
            with closing(self._connect()) as smtp:
                if self.scheme == "smtp":
                    smtp.starttls(context=ssl.create_default_context())
                if self.user:
                    smtp.login(self.user, self.password)
                refused = smtp.send_message(message, self.sender, to)
                with suppress(OSError):  # The mail is taken.
                    smtp.quit()
        except (OSError, UnicodeError) as error:
            where = f"{self.host}:{self.port}"
            raise GraphferryError(f"Cannot send mail through {where}: {_reason(error)}.") from None
        return list(refused)

    def _connect(self) -> smtplib.SMTP:
        if self.scheme != "smtps":
            return smtplib.SMTP(self.host, self.port, timeout=TIMEOUT_SECONDS)
        context = ssl.create_default_context()
        return smtplib.SMTP_SSL(self.host, self.port, timeout=TIMEOUT_SECONDS, context=context)

    def _message(self, to: Sequence[str], subject: str, text: str, html: str) -> EmailMessage:
        message = EmailMessage(policy.SMTP.clone(cte_type="7bit"))
        message["From"], message["To"] = self.sender, ", ".join(to)
        # Python would decode what follows `=?`, and so could put a line break back.
        line = "".join(c if c.isprintable() else " " for c in subject[:250]).replace("=?", "= ?")
        message["Subject"] = " ".join(line.split())
        message["Date"] = formatdate(usegmt=True)
        message["Message-ID"] = make_msgid(domain=self.sender.partition("@")[2])
        message["Auto-Submitted"] = "auto-generated"
        message.set_content(text.encode(errors="replace").decode())
        message.add_alternative(html.encode(errors="replace").decode(), subtype="html")
        return message


def _reason(error: Exception) -> str:
    if isinstance(error, smtplib.SMTPNotSupportedError) and "STARTTLS" in str(error):
        return "it has no STARTTLS. For a relay without TLS, use smtp+plain://"
    if isinstance(error, smtplib.SMTPRecipientsRefused):
        return f"it refused {', '.join(error.recipients)}"
    if isinstance(error, smtplib.SMTPAuthenticationError):  # Its reply may quote the login.
        return f"it refused the user or password ({error.smtp_code})"
    if isinstance(error, smtplib.SMTPResponseException):
        reply = error.smtp_error
        words = reply if isinstance(reply, str) else reply.decode(errors="replace")
        return f"{error.smtp_code} {words}".rstrip(".")
    return str(getattr(error, "strerror", None) or error).rstrip(".")


@dataclass(frozen=True)
class Recipients:
    """Who gets a job's report by mail."""

    always: tuple[str, ...] = ()
    on_failure: tuple[str, ...] = ()

    @classmethod
    def of(cls, document: JsonObject) -> Self:
        """Reads them from a job's document, which may be too faulty to load."""

        def named(key: str) -> Iterator[str]:
            given = document.get(key) or []
            for text in split(map(str, given if isinstance(given, list) else [given])):
                with suppress(ConfigError):
                    text = placeholders.fill_variables(text)
                yield text

        return cls(tuple(named("useremailaddress")), tuple(named("failureemailaddress")))

    def send_report(self, report: MigrationReport) -> list[str]:
        """Mails the report. Gives a sentence for each failure, and raises nothing."""
        to, faults = [], []
        is_failure = report.status != "succeeded" or report.is_outside_time_limits
        for text in split(self.always + self.on_failure * is_failure):
            try:
                to.append(address(text))
            except ValueError as error:
                faults.append(f"The report was not mailed to everyone: {error}.")
        try:
            if to:
                page = job_page(report)
                subject = secrets.scrub(f"graphferry {page.title}")
                parts = as_text(page), as_html(page)
                if refused := Server.from_environment().send(split(to), subject, *parts):
                    faults.append(f"The mail server refused the report for {', '.join(refused)}.")
        except GraphferryError as error:
            faults.append(f"The report was not mailed. {error}")
        return list(map(secrets.scrub, faults))
