import random
from contextlib import suppress
from pathlib import Path

import pytest

from graph_core.errors import ConfigError
from graphferry.imports import ImportFailedError
from graphferry.runner.state.lock import locked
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


def fault_next(pets, *faults):
    """One for each of the next requests to add pets."""
    waiting = list(faults)
    pets.clear()
    pets.on(r"add\(", lambda request: waiting.pop(0)(pets, request), times=len(faults))


def run(pets, request):
    return pets.execute(request)


def lose_reply(pets, request):
    pets.execute(request)


def lose_request(pets, request):
    return None


def refuse(pets, request):
    return Reply(400)


def test_a_batch_of_unknown_fate_that_has_grown_cannot_be_skipped(pets):
    save_pets("data/a.yaml", *"abc")
    fault_next(pets, run, lose_reply)
    with pytest.raises(ImportFailedError):
        pets.load(task(batchSize=2), resume=RESUME)
    save_pets("data/a.yaml", *"abcd")
    with pytest.raises(ConfigError, match=r"documents 3 to 4 .* has changed since"):
        pets.load(task(batchSize=2), resume=RESUME, unknown="skip")
    assert pets.names == list("abc")


def test_the_answer_skip_is_remembered(pets):
    fault_next(pets, run, lose_reply, run, lose_request)
    fail(pets, *"abcde")
    fail(pets, *"abcde", unknown="skip")
    load(pets, unknown="resend")
    assert pets.names == list("abcde")


def test_the_answer_resend_is_remembered_though_the_run_ends_before_that_batch(pets):
    fault_next(pets, refuse, lose_request, lose_reply)
    fail(pets, *"ab", ignore_errors=True)
    fail(pets, *"ab", unknown="resend")
    load(pets, unknown="skip")
    assert pets.names == list("ab")


def test_a_dry_run_notes_no_answer(pets):
    fault_next(pets, lose_reply)
    fail(pets, "a")
    load(pets, unknown="skip", dry_run=True)
    with pytest.raises(ConfigError, match="may have run"):
        load(pets)


def test_skip_does_not_apply_to_an_idempotent_batch_which_was_never_named(pets, waits):
    save_pets("data/a.yaml", "a")
    pets.on("^mutation", Reply(500))
    with pytest.raises(ImportFailedError):
        pets.load(task(idempotent=True), resume=RESUME)
    pets.clear()
    pets.load(task(idempotent=True), resume=RESUME, unknown="skip")
    assert pets.names == ["a"]


def test_a_run_resumes_with_a_new_key_but_not_for_another_tenant(pets):
    def connection(tenant, token):
        return {"headers": {"X-Tenant": tenant, "Authorization": token}}

    pets.on("deleteAll", Reply(400), times=1)
    fail(pets, "a", connection=connection("mistyped", "old-token"))
    fail(pets, "a", "boom", connection=connection("blue", "old-token"))
    save_pets("data/a.yaml", *"ab")
    with pytest.raises(ConfigError, match="another value for the header or URL parameter x-tenant"):
        load(pets, connection=connection("green", "old-token"))
    load(pets, connection=connection("blue", "new-token"))
    assert pets.names == list("ab")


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


def test_a_delete_inside_a_namespace_is_not_resumed_after_the_create(pets):
    wipe = task(name="wipe", mutation="mutation ($in: JSON) { shop { Delete(in: $in) } }")
    save_pets("data/a.yaml", "a")
    pets.on("Delete", Reply(400))
    with pytest.raises(ImportFailedError):
        pets.load(wipe, task(), resume=RESUME, check=False, ignore_errors=True)
    with pytest.raises(ConfigError, match="could now remove"):
        pets.load(wipe, task(), resume=RESUME, check=False)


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


@pytest.mark.parametrize("seed", range(4))
def test_every_record_arrives_once_if_the_user_answers_truly(pets, seed):
    chance, names = random.Random(seed), [f"p{n:02}" for n in range(16)]
    save_pets("data/a.yaml", *names)
    fault_next(pets, *chance.choices([run, run, refuse, lose_reply, lose_request], k=20))
    summary, answer = None, "stop"
    while not summary:
        try:
            summary = pets.load(task(batchSize=2), resume=RESUME, check=False, unknown=answer)
        except ImportFailedError:
            last = pets.mutations[-1].variables["pets"][0]["name"]
            answer = "skip" if last in pets.names else "resend"
    assert pets.names == names
