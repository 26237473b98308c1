"""Databases to copy: one in the shape of Chinook, and a corner of Faros Community Edition."""

import random
from decimal import Decimal

from tests.support.hasura.tables import table

_ADDRESS = ("Address", "City", "State", "Country", "PostalCode")
_PERSON = dict.fromkeys((*_ADDRESS, "Phone", "Fax"), "text") | {
    "FirstName": "text!",
    "LastName": "text!",
}
_MONEY = "numeric(10,2)!"
_TEXTS = (
    "AC/DC",
    'say "hi"',
    "it's",
    "back\\slash",
    "two\nlines",
    "Motörhead 🎸",
    "",
    "drop table",
)


def chinook(key_type="serial"):
    def keyed(name, **columns):
        return table(
            name, f"{name}Id", constraint=f"PK_{name}", **{f"{name}Id": key_type}, **columns
        )

    def to(name, required="!"):
        return f"int4{required} > {name}.{name}Id"

    return [
        *(keyed(name, Name="text") for name in ("Artist", "Genre", "MediaType", "Playlist")),
        keyed("Album", Title="text!", ArtistId=to("Artist")),
        keyed(
            "Employee",
            **_PERSON,
            Title="text",
            Email="text",
            ReportsTo=to("Employee", ""),
            BirthDate="timestamp",
            HireDate="timestamp",
        ),
        keyed(
            "Customer", **_PERSON, Company="text", Email="text!", SupportRepId=to("Employee", "")
        ),
        keyed(
            "Invoice",
            **{f"Billing{part}": "text" for part in _ADDRESS},
            CustomerId=to("Customer"),
            InvoiceDate="timestamp!",
            Total=_MONEY,
        ),
        keyed(
            "Track",
            Name="text!",
            Composer="text",
            AlbumId=to("Album", ""),
            GenreId=to("Genre", ""),
            MediaTypeId=to("MediaType"),
            Milliseconds="int4!",
            Bytes="int4",
            UnitPrice=_MONEY,
        ),
        keyed(
            "InvoiceLine",
            InvoiceId=to("Invoice"),
            TrackId=to("Track"),
            UnitPrice=_MONEY,
            Quantity="int4!",
        ),
        table(
            "PlaylistTrack",
            "PlaylistId TrackId",
            constraint="PK_PlaylistTrack",
            PlaylistId=to("Playlist"),
            TrackId=to("Track"),
        ),
    ]


def random_rows(tables, count, seed=0):
    """For tables whose keys, and so whose foreign keys, are whole numbers."""
    rng = random.Random(seed)
    ids = rng.sample(range(1, count * 3), count)
    makers = {
        "int4": lambda: rng.choice(ids),
        "text": lambda: rng.choice(_TEXTS),
        "numeric": lambda: Decimal(rng.randrange(10**6)).scaleb(-2),
        "timestamp": lambda: f"20{rng.randrange(10, 25)}-03-04T05:06:07.{rng.randrange(1, 10)}",
    }
    made = {}
    for one in tables:
        rows = [
            {
                n: makers[c.base]() if c.required or rng.random() < 0.8 else None
                for n, c in one.columns.items()
            }
            | ({one.key[0]: number} if len(one.key) == 1 else {})
            for number in ids
        ]
        made[one.name] = list({tuple(row[n] for n in one.key): row for row in rows}.values())
    return made


def faros_table(name, key, /, **types):
    made_id = f"text = pkey(VARIADIC ARRAY[{key}])"
    return table(name, "id", id=made_id, origin="text", refreshedAt="timestamptz!", **types)


COMMUNITY = [
    faros_table(
        "vcs_Organization",
        "source, uid",
        source="text",
        uid="text!",
        name="text",
        type="jsonb",
        typeCategory="text = type ->> 'category'",
    ),
    faros_table("vcs_User", "source, uid", source="text", uid="text!", name="text", email="text"),
    faros_table(
        "vcs_Repository",
        "organization, name",
        organization="text > vcs_Organization.id",
        name="text",
        size="int8",
    ),
    faros_table(
        "vcs_PullRequest",
        "repository, (number)::text",
        repository="text > vcs_Repository.id",
        number="int4",
        author="text > vcs_User.id",
        title="text",
        createdAt="timestamptz",
    ),
    # Two references to one table, which Community Edition calls `vcs_User__user` and so on.
    faros_table(
        "vcs_Follow",
        '"user", "followedUser"',
        user="text > vcs_User.id",
        followedUser="text > vcs_User.id",
    ),
]
