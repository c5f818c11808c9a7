"""Every route does its job, answers as its document says, and keeps its text out of the logs."""

import logging

import pytest

from evoca import Memory
from tests.server.serving import operations, serving
from tests.server.tour import SCOPE, SECRET, Lengths, prepare, tour

pytestmark = pytest.mark.slow


def test_every_operation_works_and_logs_no_text(target, clock, caplog):
    caplog.set_level(logging.INFO, "evoca.server")
    with Memory(target, clock=clock, embedder=Lengths()) as memory, serving(memory) as server:
        prepare(memory)
        tour(api := server.admin(SCOPE), clock)
        metrics = server.http.get("/metrics", headers={"Authorization": f"Bearer {api.secret}"})
    assert api.used == set(operations())
    lines = [record.getMessage() for record in caplog.records if record.name == "evoca.server"]
    assert len(lines) > len(operations())
    assert SECRET.lower() not in f"{lines} {metrics.text}".lower()
    assert api.secret not in caplog.text
    counted = 'evoca_requests_total{method="POST",route="/v1/scopes/{scope}/remember",status="200"}'
    assert f"{counted} 7.0" in metrics.text


def test_a_scopes_time_zone_is_one_of_its_settings(server, name):
    admin = server.admin(name)
    assert admin.get_scope()["timezone"] is None
    assert admin.change_scope(timezone="Pacific/Auckland")["timezone"] == "Pacific/Auckland"
    assert "Europe/Madrid?" in admin.send("change_scope", timezone="Europe/Madird").text
    id = admin.remember(text="Tiles", at="2026-03-02")["id"]
    assert server.memory.scope(name).get(id).at.isoformat() == "2026-03-02T00:00:00+13:00"
