import io

import pytest

from graph_core.config import files

TEXT = "name: Zoë\r\nnote: a\rb\n"


def opened(data, **options):
    return files.open_text(io.BufferedReader(io.BytesIO(data)), **options).read()


@pytest.mark.parametrize("charset", ["utf-8", "utf-8-sig", "utf-16", "utf-16-be", "utf-32"])
def test_any_form_of_unicode_gives_the_same_text(charset):
    data = TEXT.encode(charset)
    assert opened(data) == TEXT
    assert opened(data, newline=None) == "name: Zoë\nnote: a\nb\n"
    assert files.decode(data, "f") == "name: Zoë\nnote: a\rb\n"


@pytest.mark.parametrize("charset", ["windows-1252", "utf-8-sig", "utf-16"])
def test_a_given_charset_yields_only_to_a_byte_order_mark(charset):
    assert opened(TEXT.encode(charset), charset="windows-1252") == TEXT
