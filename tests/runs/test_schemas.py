"""With only its schema, a process refuses the data that the type itself would refuse."""

import json
from datetime import date, datetime, time, timedelta
from decimal import Decimal
from typing import Annotated
from uuid import UUID

import pytest
from pydantic import AnyUrl, Field, TypeAdapter, ValidationError

from evoca import InvalidInput
from evoca.runs.schemas import faults, schema_of

PRICE = Annotated[Decimal, Field(gt=0, max_digits=5, decimal_places=2)]
VALUES = [
    *("abc", "-5", "12.50", "1.234", "123456", "NaN", " 7 ", 12.5, -5, 1.234, None),
    *("2026-07-01", "2026-02-30", "2026-07-01 15:00", "tomorrow 3pm", "15:00", "01:30:00", "P2D"),
    *("https://example.com/", "12345678-1234-5678-1234-567812345678"),
]


@pytest.mark.parametrize(
    "kind",
    [
        PRICE,
        PRICE | None,
        Decimal,
        float | str,
        date,
        datetime | None,
        time,
        timedelta,
        UUID,
        AnyUrl,
    ],
    ids=str,
)
def test_schema_agrees_with_its_type(kind):
    adapter = TypeAdapter(list[kind])
    schema = json.loads(json.dumps(schema_of(adapter)))
    # Pydantic also reads a number as a time, which the schema has never allowed.
    for value in (
        VALUES if "number" in str(schema) else filter(lambda v: isinstance(v, str), VALUES)
    ):
        try:
            is_valid = bool(adapter.validate_json(json.dumps([value])))
        except ValidationError:
            is_valid = False
        assert [fault.path for fault in faults(schema, [value])] == [[0]] * (not is_valid), value


def test_action_with_a_bad_decimal_is_not_recorded(memory, ana):
    memory.workflow("pay")(lambda run: run.wait("review", {"pay": dict[str, PRICE]}).name)
    ana.runs.start("pay", id="one")
    memory.work(until_idle=True)
    with pytest.raises(InvalidInput, match="amount: Must be greater than 0"):
        ana.runs.act("one", "pay", {"amount": "-5"})
    assert ana.runs.get("one").status == "waiting"
