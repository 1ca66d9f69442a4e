"""A Pilot that plans each frame of a log from the place and the task that the flight then had."""

from policy_trt.flight.pilot import SafePilot
from policy_trt.flight.planner.jobs import Job
from policy_trt.navigation.selection import Plan
from policy_trt.policy.model import Policy
from policy_trt.recordings import briefs
from policy_trt.recordings.calls import Call
from policy_trt.settings import PilotSettings

# Without the flight's beginning, the map and what moves are learnt anew within this time.
WARM_UP_S = 2.0


class Understudy(SafePilot):
    """It keeps a map of its own and flies nothing, so one different plan changes no later one."""

    def __init__(self, policy: Policy, settings: PilotSettings, is_the_same_policy: bool) -> None:
        super().__init__(policy, settings)
        self._is_the_same_policy, self._memory = is_the_same_policy, b""
        self._depth.take_every_frame()
        self._warm_at = -1.0

    def join_at(self, call: Call) -> None:
        """For a log that lacks its beginning. `call` is the first that has a brief."""
        assert call.brief
        self._clock.advance(call.now)
        self._clock.time = call.brief["clock"]
        self._warm_at = self._clock.time + WARM_UP_S
        self._surroundings.shift(briefs.map_from_world(call.brief).inverse())

    @property
    def is_warm(self) -> bool:
        return self._clock.time > self._warm_at

    def take_job_of(self, call: Call) -> Job | None:
        if not (call.brief and (job := self.take_job(call.now))):
            return None
        job.request = request = briefs.told(job.request, call.brief)
        if request.leg is None or (call.memory is not None and self._is_the_same_policy):
            self._memory = call.memory or b""
        request.memory = self._memory or None
        if not self.is_warm and request.guard:
            request.room = request.guard.map_from_world.place(request.start[0])
        # The map is filled up to that trajectory's stop. Without a briefing, nothing is flown.
        self._reference.trajectory, self._briefing = request.trajectory, None
        return job

    def finish_job(self, now: float, job: Job) -> Plan | None:
        super().finish_job(now, job)
        findings = job.findings
        if findings.plan:
            self._memory = findings.plan.proposal.memory or b""
        plan = findings.decision and findings.decision.plan
        return plan if plan and (plan.trajectory or findings.plan) else None
