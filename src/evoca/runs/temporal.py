"""Fleets: Temporal queues the runs, keeps their timers and replaces dead workers.

The journal stays the record, and Temporal is given only opaque ids. A run is started or acted on
in the database alone, so each worker also relays ready runs from there to Temporal.

The relay starts or signals the workflow `evoca.run`, with the id `evoca-SCOPE-RECORD`, on the queue
`NAME.WORKFLOW`, so a run goes only to workers that have its code. That calls the activity
`evoca.advance`, which takes the lease and advances as many steps as it can. A sleep, timeout or
backoff becomes a timer. A wait with no timeout ends the workflow, and an action starts another.
"""

import asyncio
from concurrent.futures import Executor, ThreadPoolExecutor
from contextlib import AsyncExitStack, suppress
from dataclasses import dataclass
from datetime import timedelta

from temporalio import activity, workflow
from temporalio.client import Client
from temporalio.common import RetryPolicy
from temporalio.envconfig import ClientConfig
from temporalio.service import RPCError
from temporalio.worker import UnsandboxedWorkflowRunner
from temporalio.worker import Worker as TemporalWorker

from evoca.base.errors import StorageError
from evoca.base.limits import check_name
from evoca.runs import leases
from evoca.runs.leases import Address
from evoca.runs.worker import POLL_SECONDS, Worker

ADVANCE = "evoca.advance"
_FOR_EVER = timedelta(days=3650)
_CALL_TIMEOUT = timedelta(seconds=10)


@dataclass(frozen=True)
class Ticket:
    """All that Temporal learns of a run."""

    scope: str
    run: str
    lease: float


@workflow.defn(name="evoca.run")
class Dispatch:
    """Has a run advanced until it ends or waits for a person. An action starts another of these."""

    def __init__(self) -> None:
        self._woken = False

    @workflow.signal
    def wake(self) -> None:
        """The run may have become ready."""
        self._woken = True

    @workflow.run
    async def run(self, ticket: Ticket) -> None:
        """One activity advances many steps; a timer spans each sleep, timeout and backoff."""
        while not workflow.info().is_continue_as_new_suggested():
            self._woken = False
            seconds: float | None = await workflow.execute_activity(
                ADVANCE,
                ticket,
                start_to_close_timeout=_FOR_EVER,
                heartbeat_timeout=timedelta(seconds=max(ticket.lease, 1)),
                retry_policy=RetryPolicy(maximum_interval=timedelta(seconds=5)),
            )
            if seconds is None and not self._woken:
                return
            if seconds:
                with suppress(TimeoutError):
                    await workflow.wait_condition(lambda: self._woken, timeout=seconds)
        workflow.continue_as_new(ticket)


class Fleet:
    """One worker's part in a fleet."""

    def __init__(self, worker: Worker, address: str, task_queue: str) -> None:
        self._worker = worker
        self._address = check_name(address, "Temporal's address")
        self._prefix = check_name(task_queue, "task_queue")

    def work(self, *, until_idle: bool) -> None:
        """Serve until told to stop. Raises `StorageError` if Temporal cannot be reached."""
        worker = self._worker
        with worker.renewing(), ThreadPoolExecutor(worker.concurrency, "evoca-run") as pool:
            asyncio.run(self._serve(pool, until_idle))

    async def _serve(self, pool: Executor, until_idle: bool) -> None:
        worker = self._worker
        client = await self._connect()

        @activity.defn(name=ADVANCE)
        async def advance(ticket: Ticket) -> float | None:
            job = asyncio.wrap_future(pool.submit(self._advance, Address(ticket.scope, ticket.run)))
            while not (await asyncio.wait([job], timeout=min(ticket.lease / 4, 1)))[0]:
                activity.heartbeat()
            return job.result()

        async with AsyncExitStack() as stack:
            # A queue for each workflow, so that a run goes only to workers that have its code.
            for name in worker.workflows:
                await stack.enter_async_context(
                    TemporalWorker(
                        client,
                        task_queue=self._queue(name),
                        workflows=[Dispatch],
                        activities=[advance],
                        workflow_runner=UnsandboxedWorkflowRunner(),
                        max_concurrent_activities=worker.concurrency,
                        # With no cache, no task waits for a dead worker that had it cached.
                        max_cached_workflows=0,
                        graceful_shutdown_timeout=_FOR_EVER,
                    )
                )
            stack.callback(worker.stop)
            while not worker.stopping():
                try:
                    if await self._relay(client):
                        continue
                    if until_idle and await asyncio.to_thread(self._is_idle):
                        return
                except (StorageError, RPCError) as error:
                    await asyncio.to_thread(worker.wait_out, error)
                await asyncio.sleep(POLL_SECONDS)

    async def _connect(self) -> Client:
        try:
            settings = ClientConfig.load_client_connect_config()
            settings["target_host"] = self._address
            client = await Client.connect(**settings)
            await client.count_workflows("WorkflowId = 'evoca'", rpc_timeout=_CALL_TIMEOUT)
        except (RuntimeError, ValueError, RPCError) as error:
            cause = str(error).partition("\n")[0][:200]
            raise StorageError(f"cannot use Temporal at {self._address} ({cause})") from None
        return client

    def _queue(self, workflow: str) -> str:
        return f"{self._prefix}.{workflow}"

    def _advance(self, address: Address) -> float | None:
        """Advance the run, and say how long its timer should be."""
        while not self._worker.stopping():
            if (seconds := self._worker.advance(address)) != 0:
                return seconds
        return POLL_SECONDS  # for another worker

    async def _relay(self, client: Client) -> bool:
        """Wake or start the dispatch of each ready run, and say whether there were any."""
        worker = self._worker
        # Timers are Temporal's. One that is overdue was set by a local worker, or has been lost.
        due = await asyncio.to_thread(worker.due, timers_late_by=worker.lease_seconds)
        for address, name in due.items():
            if not worker.stopping() and await asyncio.to_thread(
                leases.mark_queued, worker.store.ledger, address, worker.lease_seconds
            ):
                await client.start_workflow(
                    Dispatch.run,
                    Ticket(*address, worker.lease_seconds),
                    id=f"evoca-{address.scope}-{address.run}",
                    task_queue=self._queue(name),
                    start_signal="wake",
                    rpc_timeout=_CALL_TIMEOUT,
                )
        return bool(due)

    def _is_idle(self) -> bool:
        with self._worker.store.ledger.database.read() as sql:
            held = leases.held_runs(sql, self._worker.workflows)
        return not held and not self._worker.due()
