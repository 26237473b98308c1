"""Sends the first rows as a table in an email."""

from typing import Annotated

import pyarrow as pa
from pydantic import AfterValidator, Field

from graph_core import secrets
from graph_core.errors import GraphferryError
from graphferry.migrations.platform_api import Destination, Load
from graphferry.migrations.platforms.shared.preview import Preview, PreviewLoad
from graphferry.migrations.reports import mail
from graphferry.migrations.syntax.section import Names
from graphferry.reports.document import Document, Section, Table
from graphferry.reports.html_page import as_html

MOST_ROWS = 10_000


def _addresses(given: tuple[str, ...]) -> tuple[str, ...]:
    # "1" is what a check puts for a variable that is not set.
    if not (found := [text if text == "1" else mail.address(text) for text in mail.split(given)]):
        raise ValueError("expected a mail address, here or in the job's useremailaddress")
    return tuple(found)


class Email(Destination):
    """An email with a table of the first rows."""

    IS_READABLE = False

    to: Annotated[Names, AfterValidator(_addresses)] = Field((), validate_default=True)
    """A list of addresses, or text with commas or semicolons. By default, `useremailaddress`."""
    subject: str = "Rows from graphferry"
    limit: Annotated[int, Field(ge=0, le=MOST_ROWS)] = 100
    """How many rows to show. All are read and counted."""
    truncate: Annotated[int, Field(ge=0)] = 100
    """Cut each value to this many characters, unless it is 0."""

    @property
    def location(self) -> str:
        return ", ".join(self.to)

    def load(self, schema: pa.Schema, *, is_distributed: bool) -> Load:
        mail.Server.from_environment()  # A missing server shows before any row is read.
        return _Send(schema, self)


class _Send(PreviewLoad):
    def __init__(self, schema: pa.Schema, email: Email) -> None:
        super().__init__(schema, limit=email.limit, width=email.truncate)
        self._email = email

    def show(self, preview: Preview) -> None:
        subject = secrets.scrub(self._email.subject)
        rows = Section("", table=Table(preview.names, preview.rows))
        html = as_html(Document(subject, paragraphs=[preview.summary], sections=[rows]))
        lines = (
            "\t".join("NULL" if cell is None else cell for cell in row)
            for row in (preview.names, *preview.rows)
        )
        text = "\n".join([preview.summary, "", *lines])
        if refused := mail.Server.from_environment().send(self._email.to, subject, text, html):
            self.stored = preview.total
            raise GraphferryError(f"The server took the mail, but not for {', '.join(refused)}.")


DESTINATION = Email
