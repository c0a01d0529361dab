"""Which of several processes on one ledger does a job that only one may."""

import time
from dataclasses import dataclass

from signoff.ledger import leases
from signoff.service.context import Service


@dataclass
class Lease:
    service: Service
    name: str
    seconds: float
    _until: float = 0.0

    async def is_held(self) -> bool:
        """Whether this process holds the lease.

        It takes it if it is free, and renews it halfway.
        """
        service, now = self.service, time.time()
        if not service.alone and self._until - now < self.seconds / 2:
            taken = await service.ledger.write(leases.take, self.name, service.id, self.seconds)
            self._until = now + self.seconds if taken else 0
        return service.alone or self._until > now

    async def release(self) -> None:
        if self._until:
            self._until = 0
            await self.service.ledger.write(leases.release, self.name, self.service.id)
