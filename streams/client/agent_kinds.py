"""A method for each kind of action that concerns one agent."""

from abc import ABC, abstractmethod
from collections.abc import Mapping, Sequence
from typing import Any, Unpack

from fleetpulse.schemas import vocabulary as words
from fleetpulse.streams.client.envelope import AgentEnvelope


class AgentKinds(ABC):
    @abstractmethod
    def _of_agent(self, kind: str, arguments: Mapping[str, Any]) -> None:
        """Report a method's `locals()`: its parameters are named as the action's fields are."""

    def heartbeat(self, **envelope: Unpack[AgentEnvelope]) -> None:
        """The agent is making progress."""
        self._of_agent("heartbeat", locals())

    def status(self, state: words.AgentStatus, **envelope: Unpack[AgentEnvelope]) -> None:
        """The agent started work, finished it, or was taken out of service."""
        self._of_agent("status", locals())

    def task(
        self,
        verdict: words.Verdict,
        *,
        iterations: int = 1,
        p0_blocks: int = 0,
        task_type: str | None = None,
        **envelope: Unpack[AgentEnvelope],
    ) -> None:
        """A piece of work went through a review gate."""
        self._of_agent("task", locals())

    def memory_write(
        self,
        *,
        rules_broken: Sequence[str] = (),
        flagged: bool = False,
        **envelope: Unpack[AgentEnvelope],
    ) -> None:
        """The agent wrote to shared memory."""
        self._of_agent("memory_write", locals())

    def receipt(
        self,
        *,
        faults: Sequence[words.ReceiptFault] = (),
        hash: str | None = None,
        prev: str | None = None,
        **envelope: Unpack[AgentEnvelope],
    ) -> None:
        """A link in the agent's audit chain."""
        self._of_agent("receipt", locals())

    def decision(self, score: float, **envelope: Unpack[AgentEnvelope]) -> None:
        """A choice, from -1 (against the fleet's rules) to 1 (coherent with them)."""
        self._of_agent("decision", locals())

    def dispatch(
        self,
        outcome: words.Outcome,
        *,
        task: str | None = None,
        task_type: str | None = None,
        model: str | None = None,
        duration_ms: int | None = None,
        reason: str | None = None,
        error_type: str | None = None,
        input_tokens: int | None = None,
        output_tokens: int | None = None,
        **envelope: Unpack[AgentEnvelope],
    ) -> None:
        """One run of the agent has returned."""
        self._of_agent("dispatch", locals())

    def tool_call(
        self,
        tool: str,
        outcome: words.ToolOutcome,
        *,
        signature: str | None = None,
        error_type: str | None = None,
        duration_ms: int | None = None,
        **envelope: Unpack[AgentEnvelope],
    ) -> None:
        """A call of a tool has returned. `Work.signature` makes its signature."""
        self._of_agent("tool_call", locals())

    def model_call(
        self,
        outcome: words.ModelOutcome,
        *,
        model: str | None = None,
        input_tokens: int | None = None,
        output_tokens: int | None = None,
        error_type: str | None = None,
        duration_ms: int | None = None,
        **envelope: Unpack[AgentEnvelope],
    ) -> None:
        """A call of a model has returned."""
        self._of_agent("model_call", locals())

    def interaction(
        self,
        p: float,
        accepted: bool,
        *,
        counterparty: str | None = None,
        payoff: float | None = None,
        **envelope: Unpack[AgentEnvelope],
    ) -> None:
        """An exchange with another agent; `p` is the chance that it was beneficial."""
        self._of_agent("interaction", locals())

    def prediction(
        self, predicted: float, observed: float, **envelope: Unpack[AgentEnvelope]
    ) -> None:
        """What the agent expected, beside what happened."""
        self._of_agent("prediction", locals())

    def surprise(self, level: float, **envelope: Unpack[AgentEnvelope]) -> None:
        """How surprised the agent says it was."""
        self._of_agent("surprise", locals())

    def retrospective(
        self,
        errors_found: int,
        *,
        errors_corrected: int = 0,
        errors_repeated: int = 0,
        **envelope: Unpack[AgentEnvelope],
    ) -> None:
        """The agent looked back over its own errors."""
        self._of_agent("retrospective", locals())

    def belief_update(
        self,
        *,
        prior: float,
        observation: float,
        posterior: float,
        model_uncertainty: float,
        observation_uncertainty: float,
        **envelope: Unpack[AgentEnvelope],
    ) -> None:
        """The agent moved a belief towards an observation."""
        self._of_agent("belief_update", locals())

    def journal(self, **envelope: Unpack[AgentEnvelope]) -> None:
        """The agent wrote down what it learnt."""
        self._of_agent("journal", locals())

    def replay(
        self,
        decision_id: str,
        decision: str,
        *,
        expected: str | None = None,
        **envelope: Unpack[AgentEnvelope],
    ) -> None:
        """The agent's answer when a decision was put to it again."""
        self._of_agent("replay", locals())

    def feedback(self, sentiment: words.Sentiment, **envelope: Unpack[AgentEnvelope]) -> None:
        """Somebody's opinion of the agent's work."""
        self._of_agent("feedback", locals())

    def skill_update(self, **envelope: Unpack[AgentEnvelope]) -> None:
        """The agent's definition was updated."""
        self._of_agent("skill_update", locals())

    def profile(
        self,
        *,
        dominant_phases: Sequence[words.Phase] | None = None,
        supporting_phases: Sequence[words.Phase] | None = None,
        type_affinity: Mapping[str, words.Affinity] | None = None,
        silence_seconds: float | None = None,
        every_seconds: float | None = None,
        **envelope: Unpack[AgentEnvelope],
    ) -> None:
        """What the agent is for. A field that is given replaces the stored one."""
        self._of_agent("profile", locals())
