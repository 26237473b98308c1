"""The library runs in its host's thread, whose decimal context may round to a few digits."""

from decimal import Decimal, localcontext

import pytest

from graph_core.dialects.hasura.sql import lossy_casts
from graph_core.errors import RowError
from graph_core.model.key_folding import fold
from graph_core.model.schema import Field, Model


def test_intervals_that_differ_stay_different_keys():
    field = Field("span", "interval", folding="units")
    with localcontext(prec=3):
        assert fold(field, "1 day 00:00:01.5") == "86401.5 seconds"


def test_a_fraction_of_a_cent_is_still_refused():
    model = Model("bill", (), {"total": Field("total", "money")})
    with localcontext(prec=3):
        lossy_casts.check(model, [{"total": Decimal("1234.5600")}])
        with pytest.raises(RowError, match=r"bill\.total is money"):
            lossy_casts.check(model, [{"total": Decimal("1234.567")}])
