"""A method for each kind of action that concerns a whole tenant."""

from abc import ABC, abstractmethod
from collections.abc import Mapping, Sequence
from typing import Any, Unpack

from fleetpulse.schemas import vocabulary as words
from fleetpulse.streams.client.envelope import TenantEnvelope


class TenantKinds(ABC):
    @abstractmethod
    def _of_tenant(self, kind: str, arguments: Mapping[str, Any]) -> None:
        """Report a method's `locals()`: its parameters are named as the action's fields are."""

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
        self._of_tenant("project", locals())

    def signals(self, signals: Mapping[str, float], **envelope: Unpack[TenantEnvelope]) -> None:
        """One lifecycle check."""
        self._of_tenant("signals", locals())

    def need(self, task_type: str, **envelope: Unpack[TenantEnvelope]) -> None:
        """Work that came up, whether or not an agent took it."""
        self._of_tenant("need", locals())

    def chain(
        self,
        success: bool,
        *,
        failure: words.ChainFailure | None = None,
        **envelope: Unpack[TenantEnvelope],
    ) -> None:
        """A run of several agents ended."""
        self._of_tenant("chain", locals())

    def handoff(self, quality: float, **envelope: Unpack[TenantEnvelope]) -> None:
        """Work passed from one agent to the next."""
        self._of_tenant("handoff", locals())

    def uqs(self, score: float, **envelope: Unpack[TenantEnvelope]) -> None:
        """The quality score of one review cycle."""
        self._of_tenant("uqs", locals())

    def finding(
        self,
        finding_id: str,
        severity: words.Severity,
        status: words.FindingStatus,
        **envelope: Unpack[TenantEnvelope],
    ) -> None:
        """A review finding. The latest for an id stands."""
        self._of_tenant("finding", locals())

    def gap(self, gap_id: str, *, filled: bool = False, **envelope: Unpack[TenantEnvelope]) -> None:
        """A missing capability. The latest for an id stands."""
        self._of_tenant("gap", locals())

    def affinity_update(self, **envelope: Unpack[TenantEnvelope]) -> None:
        """The fleet's routing preferences were updated."""
        self._of_tenant("affinity_update", locals())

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
        self._of_tenant("maturity", locals())

    def harness_change(
        self,
        reason: words.ChangeReason,
        *,
        family: str | None = None,
        **envelope: Unpack[TenantEnvelope],
    ) -> None:
        """The harness changed, for one family or for all."""
        self._of_tenant("harness_change", locals())
