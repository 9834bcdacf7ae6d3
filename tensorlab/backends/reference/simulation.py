"""The devices of a mesh, simulated for the `reference` backend.

Each is a machine with a thread, so that it can stop in the middle of any op. Only one runs at a time, until it
has to wait for the others, which makes a run repeatable and a deadlock plain to see.
"""

from __future__ import annotations

from collections import Counter, defaultdict
from collections.abc import Callable, Hashable, Sequence
from contextvars import copy_context
from threading import Semaphore, Thread

from tensorlab.backends.faults import UndefinedError, blame
from tensorlab.backends.program import Plan
from tensorlab.backends.reference.machine import Reference
from tensorlab.backends.reference.poison import refuse_poison
from tensorlab.ir import Block, Machine, UnsupportedError, Values

MAX_DEVICES = 1024


class _Abandoned(BaseException):
    """Unwinds a device whose run is over, because another has failed or the user has interrupted."""


class Host(Reference):
    """A machine that can start others."""

    def spread(self, count: int, job: Callable[[Machine], Values]) -> list[Values]:
        return Simulation().run(self, count, job)


class Device(Host):
    def __init__(self, simulation: Simulation, host: Reference, number: int, count: int) -> None:
        super().__init__(host.program, host.hooks)
        self.simulation, self.device, self.device_count = simulation, number, count
        self.op, self.function, self.steps, self.careful = host.op, host.function, host.steps, host.careful
        self.turn = Semaphore(0)
        self.meetings: Counter[Hashable] = Counter()
        self.missing: Callable[[], list[int]] = list
        """The devices that it is waiting for."""
        self.outcome: Values | BaseException | None = None

    def work(self, job: Callable[[Machine], Values]) -> None:
        try:
            self._await_turn()
            self.outcome = job(self)
            refuse_poison(self.outcome, "another device")
        except BaseException as error:
            self.outcome = error
        finally:
            self.simulation.turn.release()

    def _await_turn(self) -> None:
        self.turn.acquire()
        if self.simulation.is_over:
            raise _Abandoned

    def enter(self, block: Block, args: Values) -> Plan:
        if self.simulation.is_over:
            raise _Abandoned
        return super().enter(block, args)

    def exchange(self, group: Sequence[int], values: Values) -> list[Values]:
        refuse_poison(values, "another device")
        place = self.op, tuple(group)
        self.meetings[place] += 1
        meeting = place, self.meetings[place]
        brought = self.simulation.meetings[meeting]
        brought[self.device] = values
        if len(brought) == len(group):
            del self.simulation.meetings[meeting]
        self.missing = lambda: [member for member in group if member not in brought]
        self.simulation.turn.release()
        self._await_turn()
        return [brought[member] for member in group]


class Simulation:
    def __init__(self) -> None:
        self.turn, self.is_over = Semaphore(0), False
        self.meetings: defaultdict[Hashable, dict[int, Values]] = defaultdict(dict)
        """What each device has brought to the collectives that have begun."""

    def run(self, host: Reference, count: int, job: Callable[[Machine], Values]) -> list[Values]:
        if count > MAX_DEVICES:
            raise UnsupportedError(f"runs on {count:,} devices, and at most {MAX_DEVICES:,} can be simulated.")
        devices = [Device(self, host, number, count) for number in range(count)]
        try:
            for device in devices:  # The context holds NumPy's error state.
                Thread(target=copy_context().run, args=(device.work, job), daemon=True).start()
            while running := [device for device in devices if device.outcome is None]:
                self._round(running)
        finally:
            self.is_over = True
            for device in devices:
                device.turn.release()
        host.steps += sum(device.steps - host.steps for device in devices)
        return [device.outcome for device in devices if isinstance(device.outcome, tuple)]

    def _round(self, running: Sequence[Device]) -> None:
        if not (ready := [device for device in running if not device.missing()]):
            stuck = running[0]
            message = f"never ends: device {stuck.device} waits for device {stuck.missing()[0]}, which does not come."
            raise blame(stuck.op, UndefinedError(message))
        for device in ready:
            device.turn.release()
            self.turn.acquire()
            if isinstance(device.outcome, BaseException):
                raise device.outcome
