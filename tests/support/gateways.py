"""Two gateways on one Postgres, before Aegra. A part that is killed is started again."""

import contextlib
import random

import psycopg

from tests.support import aegra as aegras
from tests.support import stack, world
from tests.support.team import TWO_DBAS, before


class Gateways:
    def __init__(self, folder, aegra, postgres, running):
        self.team, self._aegra, self._running = before(folder, aegra, TWO_DBAS), aegra, running
        self._ledger, self._chance = world.new_database(postgres), random.Random(0)
        self._gateways, self._worker = [self._gateway() for _ in range(2)], None
        self.urls = [each.url for each in self._gateways]
        self.team.url = self.urls[0]

    def _gateway(self, port=None):
        shared = {"SIGNOFF_LEDGER_URL": self._ledger}
        return self._running.enter_context(
            stack.gateway(self.team.folder, self._aegra.url, port, **shared)
        )

    def add_worker(self):
        """A second Aegra process, which takes runs from the same queue."""
        self._worker = self._running.enter_context(
            aegras.process(self._aegra.folder, self._aegra.env)
        )

    def kill_gateway(self):
        doomed = self._gateways[which := self._chance.randrange(2)]
        doomed.kill()
        doomed.wait()
        self._gateways[which] = self._gateway(int(doomed.url.rpartition(":")[2]))

    def kill_worker(self):
        self._worker.kill()
        self.add_worker()

    def cut_ledger(self):
        others = "datname = current_database() AND pid <> pg_backend_pid()"
        with psycopg.connect(self._ledger) as connection:
            connection.execute(
                f"SELECT pg_terminate_backend(pid) FROM pg_stat_activity WHERE {others}"
            )


@contextlib.contextmanager
def gateways(folder, aegra, postgres):
    with contextlib.ExitStack() as running:
        yield Gateways(folder, aegra, postgres, running)
