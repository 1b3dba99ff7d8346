"""Gang scheduling: a group of pods starts together, or not at all.

Members share the label `example.com/gang`, and `example.com/gang-size` says how many must have room.
Each one holds its room and waits for the others. If they take too long, all give their room back.
"""

import asyncio

from kubeling.scheduler.plugin_api import Plugin, Pod

GANG = "example.com/gang"
SIZE = "example.com/gang-size"


class Gang(Plugin):
    def __init__(self, timeout: float = 30) -> None:
        """The timeout must be longer than the scheduler's backoff, or the members may keep missing each other."""
        self.timeout = timeout
        # For each gang that has members waiting: the verdict that they all get.
        self.verdicts: dict[tuple[str, str], asyncio.Future[str | None]] = {}
        # By UID, for each member that waits.
        self.verdict_of: dict[str, asyncio.Future[str | None]] = {}

    async def permit(self, pod: Pod, node_name: str) -> str | None:
        if GANG not in pod.labels:
            return None
        name = pod.labels[GANG]
        size = int(pod.labels[SIZE])
        gang = (pod.namespace, name)
        loop = asyncio.get_running_loop()
        if gang not in self.verdicts:
            self.verdicts[gang] = loop.create_future()
            timer = loop.call_later(
                self.timeout, self._decide, gang, f"gang {name} found no room for {size} pods"
            )
            self.verdicts[gang].add_done_callback(lambda _: timer.cancel())
        verdict = self.verdict_of[pod.uid] = self.verdicts[gang]
        # Members that already run count too, so that a lost one can be replaced.
        placed = self.cluster.placed_pods(pod.namespace, {GANG: name})
        if sum(not self._is_refused(member) for member in placed) >= size:
            self._decide(gang, None)
        try:
            return await asyncio.shield(verdict)  # one member's deletion must not cancel the others' wait
        finally:
            del self.verdict_of[pod.uid]

    def _is_refused(self, member: Pod) -> bool:
        """Such a member holds its room for a moment more, until it has heard."""
        verdict = self.verdict_of.get(member.uid)
        return verdict is not None and verdict.done() and verdict.result() is not None

    def _decide(self, gang: tuple[str, str], refusal: str | None) -> None:
        if verdict := self.verdicts.pop(gang, None):
            verdict.set_result(refusal)
