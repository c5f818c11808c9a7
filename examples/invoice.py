"""Reconcile an invoice, and pay it once a person has approved.

    python examples/invoice.py

runs it from start to end. To take the parts yourself, each in a process of its own:

    export EVOCA_DB=invoices.db
    evoca runs start reconcile '{"id": "892", "vendor": "Acme", "total": "1240.50"}' \\
        --id invoice-892 --app examples/invoice.py
    evoca worker examples/invoice.py --until-idle
    evoca runs show invoice-892
    evoca runs act invoice-892 approve
    evoca worker examples/invoice.py --until-idle
"""

import os
from datetime import timedelta
from decimal import Decimal

from pydantic import BaseModel, Field

from evoca import Memory

memory = Memory(os.environ.get("EVOCA_DB", "invoices.db"))

ORDERS = {"Acme": ("PO-17", Decimal("1200.00"))}


class Invoice(BaseModel):
    id: str
    vendor: str
    total: Decimal = Field(gt=0)


class Match(BaseModel):
    order: str
    difference: Decimal


class Reason(BaseModel):
    reason: str = Field(min_length=1)


def ask_model(invoice: Invoice) -> Match:
    """Stands in for a model call. It prints, so you can see that it is made only once."""
    print(f"matching invoice {invoice.id}")
    order, amount = ORDERS[invoice.vendor]
    return Match(order=order, difference=invoice.total - amount)


def pay(invoice: Invoice, *, idempotency_key: str) -> str:
    """Stands in for a payment service, which must charge once for each key."""
    print(f"paying {invoice.total} to {invoice.vendor} with the key {idempotency_key}")
    return f"payment-{invoice.id}"


@memory.workflow("reconcile", input=Invoice)
def reconcile(run, invoice: Invoice) -> dict[str, str]:
    match = run.step("match", ask_model, invoice, retries=3)
    action = run.wait(
        "review",
        actions={"approve": None, "reject": Reason},
        details=match,
        timeout=timedelta(days=7),
    )
    if action.name != "approve":
        why = action.data.reason if action.name == "reject" else "nobody reviewed it in time"
        run.scope.remember(f"Invoice {invoice.id} from {invoice.vendor} was not paid: {why}")
        return {"unpaid": why}
    payment = run.effect("pay", pay, invoice, idempotency_key="pay-{input.id}", retries=5)
    run.scope.remember(f"Invoice {invoice.id} from {invoice.vendor} was paid; {action.by} approved")
    return {"paid": payment}


if __name__ == "__main__":
    books = memory.scope("default")
    run = books.runs.start("reconcile", {"id": "892", "vendor": "Acme", "total": "1240.50"})
    memory.work(until_idle=True)
    print(books.context(projections=["runs"]).text)

    books.runs.act(run.id, "approve", by="Rita")
    memory.work(until_idle=True)
    print(books.runs.get(run.id))
    memory.close()
