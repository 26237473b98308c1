import itertools
import random
import re
import string

import pytest

from destination_graph.privacy.mask_functions import Pseudonyms
from tests.support.programs import write

SECRET = "a-long-random-mask-key"
MASKS = Pseudonyms(SECRET)


def shape(text):
    return re.sub("[A-Z]", "A", re.sub("[a-z]", "a", re.sub("[0-9]", "9", text)))


def test_a_phone_number_keeps_its_shape_and_matches_in_another_format(dst):
    numbers = ["+1 (415) 555-0134 ext. 12", "+14155550134ext12", "030/1234567", "ask Ann", ""]
    teams = ({"org_Team": {"uid": number, "name": number}} for number in numbers)
    write(dst, *teams, mask="org_Team: {name: phone}", mask_key=SECRET)
    made = {row["uid"]: row["name"] for row in dst.rows("org_Team", "uid name")}
    assert [made[number] for number in numbers] == [
        "+4 (488) 382-3239 ext. 07",
        "+44883823239ext07",
        "053/6163569",
        "qdg Kig",
        "",
    ]
    assert re.sub(r"\D", "", made[numbers[0]]) == re.sub(r"\D", "", made[numbers[1]])
    assert Pseudonyms("another-long-random-key").phone(numbers[0]) != made[numbers[0]]


@pytest.mark.parametrize(
    ("alphabet", "length", "kept"),
    [(string.digits, 3, ()), (string.ascii_lowercase, 2, ("x", "ab")), ("aB0-é名", 4, ("B0",))],
)
def test_no_two_values_become_one(alphabet, length, kept):
    texts = ["".join(letters) for letters in itertools.product(alphabet, repeat=length)]
    assert len({MASKS.scramble(text, kept).lower() for text in texts}) == len(texts)


def test_any_text_keeps_its_shape_and_loses_its_words():
    rng = random.Random(1)
    for _ in range(200):
        words = ["".join(rng.choices(string.ascii_letters + string.digits, k=8)) for _ in range(3)]
        made = MASKS.scramble(text := "https://{}.{}/~{}".format(*words), ["https"])
        assert (shape(made), made[:8]) == (shape(text), "https://")
        assert [word for word in words if word in made] == []
    assert set(MASKS.scramble("Иван 山田 Müller")) & set("Иван山田ü") == set()


@pytest.mark.parametrize("bits", [15, 31, 63])
def test_a_number_keeps_its_digits_and_still_fits_its_type(bits):
    numbers = [*range((1 << bits) - 50, 1 << bits), -(1 << bits), 0, 7]
    made = [MASKS.scramble(number) for number in numbers]
    assert len(set(made)) == len(numbers)
    assert all(-(1 << bits) <= number < 1 << bits for number in made)
    assert [len(str(number)) for number in made] == [len(str(number)) for number in numbers]


def test_a_scrambled_key_still_joins(dst):
    records = [
        {"org_Team": {"uid": "42", "name": "A"}},
        {"org_Employee": {"uid": "e", "team": {"uid": "42"}}},
    ]
    write(dst, *records, mask="org_Team: {uid: scramble}", mask_key=SECRET)
    assert dst.rows("org_Employee", "team { name }") == [{"team": {"name": "A"}}]
    assert dst.column("org_Team", "uid") != ["42"]


def test_not_even_a_short_value_stays_as_it_is():
    assert [n for n in range(1, 3000) if MASKS.phone(str(n)) == str(n)] == []
