"""The record that sets a scope's time zone. The ledger reads the zone with the scope's head."""

from evoca.base.trust import Source, Trust
from evoca.core.gate.kind import Kind
from evoca.core.gate.records import Record, Write
from evoca.core.ledger.transaction import Transaction

TIMEZONE_SET = "timezone.set"


class Timezones(Kind):
    """The latest holds. It changes how times are read and shown, so no view may depend on it."""

    name = "timezones"
    types = (TIMEZONE_SET,)
    policy_class = None
    least_trust = Trust.OPERATOR
    schema = (
        """CREATE TABLE timezones (
            scope INTEGER NOT NULL, seq BIGINT NOT NULL, timezone TEXT NOT NULL,
            PRIMARY KEY (scope, seq)) WITHOUT ROWID""",
    )

    def add(self, tx: Transaction, record: Record) -> None:
        tx.sql.insert("timezones", (tx.scope, record.seq, record.data["text"]))


def timezone_write(zone: str) -> Write:
    """The write that sets the zone, by a name from `check_zone`."""
    return Write(TIMEZONE_SET, {"text": zone}, Source.operator())
