"""Terminus 2 with a coach: `harbor run --agent memcoach.integrations.harbor:CoachedTerminus`."""

from collections.abc import Mapping
from dataclasses import replace
from typing import Any, NamedTuple

from memcoach.client.values import Call
from memcoach.errors import ConfigError, ConnectError
from memcoach.integrations._benchmark import WAIT, Coaching, Options, coach_trial, require
from memcoach.wire.labels import wrap_warning
from memcoach.wire.messages import Tool
from memcoach.wire.subjects import DEFAULT_TENANT

require("harbor")

from harbor.agents.terminus_2.terminus_2 import (  # noqa: E402
    Command,
    Terminus2,
    Terminus2Options,
)
from harbor.agents.terminus_2.tmux_session import TmuxSession  # noqa: E402
from harbor.environments.base import BaseEnvironment  # noqa: E402
from harbor.llms.chat import Chat  # noqa: E402
from harbor.models.agent.context import AgentContext  # noqa: E402

__all__ = ["CoachedTerminus"]

# Terminus has no tools. These are the names that its own trajectories give to what it does.
_TYPE = Tool("bash_command", "Sends keystrokes to the terminal.")
_COMPLETE = Tool("mark_task_complete", "Declares the task done. Said twice, it ends the run.")


class _CoachedOptions(Terminus2Options):  # type: ignore[misc]
    coach_model: str | None = None
    coach_policy: str | None = None
    coach_url: str | None = None
    coach_tenant: str = DEFAULT_TENANT
    coach_wait: float = WAIT
    coach_vet: float | None = None
    coach_scope: str | None = None
    coach_labels: dict[str, str | int] | None = None

    def coach(self) -> Options:
        return Options(
            self.coach_model,
            self.coach_policy,
            self.coach_url,
            self.coach_tenant,
            self.coach_wait,
            self.coach_vet,
            self.coach_scope,
            self.coach_labels,
        )


class _Reply(NamedTuple):
    text: str
    calls: list[Call]
    rejected: bool = False
    ends_the_run: bool = False


class CoachedTerminus(Terminus2):  # type: ignore[misc]
    """A reminder ends the prompt of its turn, and stays in the history with that prompt."""

    options_model = _CoachedOptions
    _coaching: Coaching

    @staticmethod
    def name() -> str:
        return "terminus-2-memcoach"

    @classmethod
    def preflight(
        cls, kwargs: dict[str, Any] | None = None, env: Mapping[str, str] | None = None
    ) -> None:
        try:
            cls.parse_options(kwargs, env).coach().checked()
        except ConnectError as error:
            # Harbor prints a ValueError as a message, and anything else as a traceback.
            raise ConfigError(str(error)) from None

    async def run(
        self, instruction: str, environment: BaseEnvironment, context: AgentContext
    ) -> None:
        self._report: dict[str, Any] | None = None
        try:
            await super().run(instruction, environment, context)
        finally:
            if self._report:
                context.metadata["memcoach"] = self._report

    async def _run_agent_loop(
        self, initial_prompt: str, chat: Chat, original_instruction: str = ""
    ) -> None:
        self._reply: _Reply | None = None
        self._pending_reminder = ""
        self._history = chat.messages
        async with coach_trial(
            self.options.coach(),
            self.logs_dir.parent.name,
            task=original_instruction,
            instructions=initial_prompt.replace(original_instruction, "(the task)", 1),
            tools=(_TYPE, _COMPLETE),
        ) as self._coaching:
            try:
                await super()._run_agent_loop(initial_prompt, chat, original_instruction)
            finally:
                self._report = self._coaching.report()

    async def _handle_llm_interaction(self, chat: Chat, prompt: str, *args: Any) -> tuple[Any, ...]:
        """Runs once a turn, outside the retries of Terminus."""
        if self._reply:
            await self._report_step(self._reply, chat)
        reminder = await self._coaching.reminder()
        self._pending_reminder = f"\n\n{reminder}" if reminder else ""
        turn: tuple[Any, ...] = await super()._handle_llm_interaction(
            chat, prompt + self._pending_reminder, *args
        )
        self._pending_reminder = ""

        commands, complete, feedback, analysis, plan, response = turn
        if "ERROR:" in feedback:
            self._reply = _Reply(response.content, [], rejected=True)
        else:
            calls = [Call(_TYPE.name, {"keystrokes": command.keystrokes}) for command in commands]
            calls += [Call(_COMPLETE.name, {})] if complete else []
            text = "\n".join(filter(None, (analysis, plan)))
            self._reply = _Reply(text, calls, ends_the_run=complete and self._pending_completion)
        return turn

    async def _summarize(self, *args: Any) -> tuple[str, Any]:
        """When a prompt overflows the context, Terminus sends a summary in its place. The reminder
        that was in the prompt moves to that summary."""
        handoff, references = await super()._summarize(*args)
        return handoff + self._pending_reminder, references

    async def _execute_commands(
        self, commands: list[Command], session: TmuxSession
    ) -> tuple[bool, str]:
        if (reply := self._reply) and (found := await self._warnings(reply)):
            self._reply = reply._replace(calls=[replace(call, held=True) for call in reply.calls])
            warning = wrap_warning("\n".join(found.values()))
            # Terminus then asks whether the task is complete, and does not end the run.
            self._pending_completion = False
            return False, f"{warning}\nNone of the commands in that reply were sent."
        ran: tuple[bool, str] = await super()._execute_commands(commands, session)
        return ran

    async def _warnings(self, reply: _Reply) -> dict[int | None, str]:
        # A reply with no calls claims nothing here: it waits for the terminal.
        if not reply.calls:
            return {}
        if not reply.ends_the_run:
            return await self._coaching.warnings(reply.text, reply.calls)
        # The claim was vetted when it was first made, and now only commands beside it are.
        commands = reply.calls[:-1] if self.options.coach_vet else []
        return await self._coaching.warnings(reply.text, commands) if commands else {}

    async def _report_step(self, reply: _Reply, chat: Chat) -> None:
        # The screen is read from the trajectory, as after a summary the prompt no longer holds it.
        (screen,) = self._trajectory_steps[-1].observation.results
        # Terminus appends to its history, and puts a new list in its place only to shorten it.
        compacted, self._history = chat.messages is not self._history, chat.messages
        await self._coaching.session.step(
            agent=reply.text,
            calls=reply.calls,
            observation=None if any(call.held for call in reply.calls) else screen.content,
            failed=reply.rejected,
            compacted=compacted,
        )
