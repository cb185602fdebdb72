"""The same games on Ray. Only this process writes results, so a game whose worker dies is simply played again."""

import logging
import os
from collections.abc import Iterator
from contextlib import contextmanager
from itertools import islice
from typing import Any

from engine.errors import XianshouError
from lab.match.fast import Evaluators, FastHall
from lab.match.plan import Plan
from lab.match.referee import Played
from lab.match.venue import Booking, Hall
from protocols.logs import start_logs

LOCAL = "local"
# A local cluster keeps to loopback. Even with usage statistics off, Ray would ask three clouds' metadata services
# where it runs; a proxy that cannot be used makes those requests fail before they are sent.
OFFLINE = {"RAY_ENABLE_WINDOWS_OR_OSX_CLUSTER": "0", "http_proxy": "none://none", "no_proxy": "", "NO_PROXY": ""}
RETRIES = 5  # of one call, whose workers die
FAST_GAMES = 8  # in one call


class Host:
    """A venue in a Ray worker."""

    def __init__(self, plan: Plan, number: int) -> None:
        start_logs(plan.settings.changed({"log_file": "default"}))
        self._venue = FastHall(plan, Evaluators(plan), number) if plan.fast else Hall(plan)

    def check(self) -> None:
        self._venue.check()

    def play(self, bookings: list[Booking]) -> list[Played]:
        return list(self._venue.play(iter(bookings)))


class RemoteHall:
    def __init__(self, ray: Any, plan: Plan, number: int) -> None:
        self._ray, self._games = ray, FAST_GAMES if plan.fast else 1
        options = {"num_cpus": plan.cores_per_game, "max_restarts": -1, "max_task_retries": RETRIES}
        self._host = ray.remote(Host).options(**options).remote(plan, number)

    def _wait(self, call: object) -> Any:
        try:
            return self._ray.get(call)
        except self._ray.exceptions.RayError as error:
            cause = getattr(error, "cause", None)
            raise cause if isinstance(cause, XianshouError) else XianshouError(f"the cluster failed: {error}") from None

    def check(self) -> None:
        self._wait(self._host.check.remote())

    def play(self, bookings: Iterator[Booking]) -> Iterator[Played]:
        self._wait(self._host.play.remote([]))  # a host that the cluster has no room for must take no booking
        while taken := list(islice(bookings, self._games)):
            yield from self._wait(self._host.play.remote(taken))

    def stop(self) -> None:
        self._ray.kill(self._host)


@contextmanager
def remote_halls(plan: Plan) -> Iterator[list[RemoteHall]]:
    os.environ.setdefault("RAY_USAGE_STATS_ENABLED", "0")
    options: dict[str, Any] = {}
    if plan.cluster == LOCAL:
        os.environ.update(OFFLINE, RAY_worker_niceness="0")  # its workers play on the clock
        options = {"include_dashboard": False, "num_cpus": plan.concurrency and plan.concurrency * plan.cores_per_game}
    try:
        import ray
    except ImportError:
        raise XianshouError("--cluster needs Ray: pip install 'xianshou[cluster]'") from None
    try:
        ray.init(plan.cluster, log_to_driver=False, logging_level=logging.ERROR, **options)
    except (ConnectionError, RuntimeError, ValueError) as error:
        raise XianshouError(f"cannot reach the cluster at {plan.cluster}: {error}") from None
    try:
        room = int(ray.cluster_resources().get("CPU", 0)) // plan.cores_per_game
        if not room:
            raise XianshouError(f"the cluster does not have the {plan.cores_per_game} cores of one game")
        yield [RemoteHall(ray, plan, number) for number in range(min(room, plan.concurrency or room))]
    finally:
        ray.shutdown()
