"""Pagila, PostgreSQL's sample database of a film rental shop, from ../shared."""

import gzip
import re

from tests.support.reference import shared_file


def schema():
    """The role that runs it owns the objects, and keeps its own search path."""
    dump = shared_file("data/pagila/schema.sql").read_text()
    owners = r"(?m)^(ALTER .* OWNER TO|GRANT|REVOKE|SELECT pg_catalog.set_config).*"
    return re.sub(owners, "", dump) + "; refresh materialized view rental_by_category"


def data():
    """Each table's COPY statement with its lines, and the SQL that then sets the sequences."""
    dump = gzip.decompress(shared_file("data/pagila/data.sql.gz").read_bytes()).decode()
    tables = re.findall(r"(?ms)^(COPY .*? FROM stdin);\n(.*?)^\\\.$", dump)
    return tables, ";".join(re.findall(r"SELECT pg_catalog.setval\(.*\)", dump))
