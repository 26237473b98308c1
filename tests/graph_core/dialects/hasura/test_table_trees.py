"""Partitions and inheritance: GraphQL shows one row in several tables, and it is copied once."""

import pytest

from graph_core.errors import ConfigError
from tests.support.hasura.copying import MASK_KEY, command, copy, counted, mirror
from tests.support.programs import read, write

VISITS = """
create table visit (id int, day date, email text, primary key (day, id)) partition by range (day);
create table visit_2024 partition of visit for values from ('2024-01-01') to ('2025-01-01')
"""
VISIT = "insert into visit values (1, '2024-05-06', 'ann@x.example')"
VEHICLES = """
create table vehicle (id int primary key, owner text);
create table truck (load int, primary key (id)) inherits (vehicle)
"""
ONE_EACH = "insert into vehicle values (1, 'ann'); insert into truck values ({}, 'bob', 5)"


def test_a_partitions_row_is_handled_once_and_masked(pair):
    source, target = pair(VISITS, VISIT)
    output = copy(source, target, mask="visit: {email: email}", mask_key=MASK_KEY)
    [(email,)] = target.rows("visit_2024", "email")
    assert (counted(output, "written"), email.endswith("@masked.example")) == (1, True)
    assert len(read(source, exclude_models=["visit_2024"]).records) == 1
    with pytest.raises(ConfigError, match="Name visit instead"):
        copy(source, target, mask="visit_2024: {email: email}", mask_key=MASK_KEY)


def test_a_parent_with_no_key_is_copied_as_its_partitions(pair):
    tables = (
        VISITS.replace(", primary key (day, id)", "")
        + "; alter table visit_2024 add primary key (id)"
    )
    source, target = pair(tables, VISIT)
    copy(source, target)
    assert target.dump() == source.dump() != {}


@pytest.mark.parametrize("truck", [1, 2])
def test_each_row_stays_in_its_own_table(pair, truck):
    source, target = pair(VEHICLES, ONE_EACH.format(truck), "insert into vehicle values (2, 'bob')")
    assert "1 extra" in command("diff", source, target, expect=1)
    command("copy", source, target, "--mirror", "--verify")
    assert target.dump() == {"vehicle": [("(1,ann)",)], "truck": [(f"({truck},bob,5)",)]}


def test_deleting_from_a_parent_spares_its_heirs(pair):
    source, target = pair(VEHICLES, "", ONE_EACH.format(1))
    output = write(target, {"vehicle__Deletion": {"where": {"owner": "bob"}}})
    assert (counted(output, "deleted"), len(target.dump())) == (0, 2)
    mirror(source, target, {"models_filter": ["vehicle"]})
    assert list(target.dump()) == ["truck"]


@pytest.mark.parametrize(
    "rule",
    [
        {"mask": "vehicle: {owner: hash}", "mask_key": MASK_KEY},
        {"exclude_fields_map": {"vehicle": ["owner"]}},
        {"redact_fields_map": {"vehicle": ["owner"]}, "redact_custom_regex": ["bob"]},
    ],
)
def test_what_hides_a_parents_column_hides_its_heirs_too(pair, rule):
    source, target = pair(VEHICLES, ONE_EACH.format(2))
    copy(source, target, **rule)
    assert target.rows("truck", "id") == [(2,)]
    assert "bob" not in str(target.dump())


def test_rows_that_only_a_parent_shows_are_not_passed_over(hasura):
    source = hasura(f"{VEHICLES}; {ONE_EACH.format(2)}", settings={"truck": None})
    with pytest.raises(ConfigError, match="vehicle shows rows of truck"):
        read(source)


@pytest.mark.parametrize(
    ("tables", "part"),
    [(f"{VISITS}; {VISIT}", "visit_2024"), (f"{VEHICLES}; {ONE_EACH.format(2)}", "truck")],
    ids=["partition", "heir"],
)
def test_without_sql_a_table_whose_rows_show_twice_is_refused(hasura, tables, part):
    source = hasura(tables, has_metadata_api=False)
    with pytest.raises(ConfigError, match=f"--exclude-models {part}"):
        read(source)
    assert read(source, exclude_models=[part]).records
