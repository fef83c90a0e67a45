"""A method for each kind of action that concerns a whole tenant."""

from abc import ABC, abstractmethod
from collections.abc import Mapping, Sequence
from typing import Unpack

from fleetpulse.schemas import vocabulary as words
from fleetpulse.streams.client.envelope import TenantEnvelope


class TenantKinds(ABC):
    @abstractmethod
    def _of_tenant(self, kind: str, envelope: TenantEnvelope, /, **fields: object) -> None: ...

    def project(
        self,
        *,
        project_type: str | None = None,
        topology: words.Topology | None = None,
        health_score: float | None = None,
        weekly_invocation_target: float | None = None,
        **envelope: Unpack[TenantEnvelope],
    ) -> None:
        """What the project is. A field that is given replaces the stored one."""
        self._of_tenant(
            "project",
            envelope,
            project_type=project_type,
            topology=topology,
            health_score=health_score,
            weekly_invocation_target=weekly_invocation_target,
        )

    def signals(self, signals: Mapping[str, float], **envelope: Unpack[TenantEnvelope]) -> None:
        """One lifecycle check."""
        self._of_tenant("signals", envelope, signals=signals)

    def need(self, task_type: str, **envelope: Unpack[TenantEnvelope]) -> None:
        """Work that came up, whether or not an agent took it."""
        self._of_tenant("need", envelope, task_type=task_type)

    def chain(
        self,
        success: bool,
        *,
        failure: words.ChainFailure | None = None,
        **envelope: Unpack[TenantEnvelope],
    ) -> None:
        """A run of several agents ended."""
        self._of_tenant("chain", envelope, success=success, failure=failure)

    def handoff(self, quality: float, **envelope: Unpack[TenantEnvelope]) -> None:
        """Work passed from one agent to the next."""
        self._of_tenant("handoff", envelope, quality=quality)

    def uqs(self, score: float, **envelope: Unpack[TenantEnvelope]) -> None:
        """The quality score of one review cycle."""
        self._of_tenant("uqs", envelope, score=score)

    def finding(
        self,
        finding_id: str,
        severity: words.Severity,
        status: words.FindingStatus,
        **envelope: Unpack[TenantEnvelope],
    ) -> None:
        """A review finding. The latest for an id stands."""
        self._of_tenant(
            "finding", envelope, finding_id=finding_id, severity=severity, status=status
        )

    def gap(self, gap_id: str, *, filled: bool = False, **envelope: Unpack[TenantEnvelope]) -> None:
        """A missing capability. The latest for an id stands."""
        self._of_tenant("gap", envelope, gap_id=gap_id, filled=filled)

    def affinity_update(self, **envelope: Unpack[TenantEnvelope]) -> None:
        """The fleet's routing preferences were updated."""
        self._of_tenant("affinity_update", envelope)

    def maturity(
        self,
        family: str,
        scores: Mapping[words.Dimension, int],
        *,
        critical: Sequence[words.Dimension] = words.DIMENSIONS,
        conditions: Sequence[words.Ceiling] = (),
        self_governed: bool = False,
        **envelope: Unpack[TenantEnvelope],
    ) -> None:
        """An assessment of the harness around one family of tasks."""
        self._of_tenant(
            "maturity",
            envelope,
            family=family,
            scores=scores,
            critical=critical,
            conditions=conditions,
            self_governed=self_governed,
        )

    def harness_change(
        self,
        reason: words.ChangeReason,
        *,
        family: str | None = None,
        **envelope: Unpack[TenantEnvelope],
    ) -> None:
        """The harness changed, for one family or for all."""
        self._of_tenant("harness_change", envelope, reason=reason, family=family)
