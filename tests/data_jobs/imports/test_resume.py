import random
from contextlib import suppress
from pathlib import Path

import pytest

from data_jobs.imports import ImportFailedError
from graph_copy.state_lock import locked
from graph_core.errors import ConfigError
from tests.support.pet_service import DELETE, save, save_pets, task
from tests.support.proxy import Reply

RESUME = Path("job.resume")
WIPE = {"name": "wipe", "mutation": DELETE}


def load(pets, **options):
    return pets.load(WIPE, task(batchSize=1), resume=RESUME, **options)


def fail(pets, *names, **options):
    save_pets("data/a.yaml", *names)
    with pytest.raises(ImportFailedError):
        load(pets, **options)


def test_confirmed_batches_are_skipped_and_a_mended_one_is_sent(pets):
    fail(pets, "a", "boom", "c")
    save_pets("data/a.yaml", *"abc")
    assert load(pets).skipped_batches == 2
    assert pets.names == list("abc")
    assert not RESUME.exists()


@pytest.mark.parametrize(("choice", "names"), [("skip", "abc"), ("resend", "abbc")])
def test_a_batch_of_unknown_fate_is_named_and_left_to_the_user(pets, choice, names):
    pets.on(r"add\(", lambda request: pets.execute(request) and None, after=1, times=1)
    fail(pets, *"abc")
    with pytest.raises(ConfigError, match=r"may have run.*\n.*a\.yaml, document 2 \(line 3\)"):
        load(pets)
    assert pets.names == list("ab")
    load(pets, unknown=choice)
    assert pets.names == list(names)


def test_a_change_to_what_was_confirmed_is_refused(pets):
    fail(pets, "a", "boom")
    save_pets("data/a.yaml", "new", "a", "b")
    with pytest.raises(ConfigError, match=r"document 1 .* has changed"):
        load(pets)
    Path("data/a.yaml").rename("data/b.yaml")
    with pytest.raises(ConfigError, match="no longer has"):
        load(pets)
    assert pets.names == ["a"]


def test_a_failed_delete_is_not_resumed_after_the_create(pets):
    pets.on("deleteAll", Reply(400), times=1)
    fail(pets, "a", ignore_errors=True)
    with pytest.raises(ConfigError, match="could now remove what pets has sent"):
        load(pets)
    assert pets.names == ["a"]


def test_a_version_1_file_is_read_up_to_a_torn_line(pets):
    save_pets("data/a.yaml", "a", "b")
    pets.pets.append({"name": "kept"})
    save(
        RESUME,
        f'{{"format":"graphferry-import","version":1,"url":"{pets.url}"}}\n'
        '[[0,"",0],"confirmed","6bc982138ebe8c53cb8e788c2f235114"]\n'
        '[[1,"data/a.yaml",0],"confirmed","032ef5f3f529a7cf4b410e834272905e"]\n'
        '[[1,"data/a.y',
    )
    load(pets)
    assert pets.names == ["kept", "b"]


@pytest.mark.parametrize(
    ("content", "said"),
    [
        ("name: a\n", "is not the --resume file"),
        ('{"format":"graphferry-import","version":2}\n', "format version 2"),
        ('{"format":"graphferry-import","version":1,"url":"http://127.0.0.1:1"}\n', "belongs to"),
    ],
)
def test_a_foreign_file_is_left_alone(pets, content, said):
    save(RESUME, content)
    with pytest.raises(ConfigError, match=said):
        load(pets)
    assert RESUME.read_text() == content


def test_two_runs_cannot_share_the_file(pets):
    with locked(RESUME), pytest.raises(ConfigError, match="its own --resume"):
        load(pets)


@pytest.mark.parametrize("seed", range(4))
def test_every_record_arrives_once_whatever_is_refused(pets, seed):
    chance, names = random.Random(seed), [f"p{n:02}" for n in range(24)]
    for n in range(3):
        save_pets(f"data/{n}.yaml", *names[n::3])
    pets.on("^mutation", lambda r: Reply(400) if chance.random() < 0.3 else pets.execute(r))
    options = {"job": {"options": {"concurrency": seed + 1}}, "ignore_errors": seed % 2}
    summary = None
    while not summary:
        with suppress(ImportFailedError):
            summary = pets.load(task(batchSize=3), resume=RESUME, check=False, **options)
    assert sorted(pets.names) == names
