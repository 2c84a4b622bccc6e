"""Running the engine from a terminal: the models, the progress and Ctrl-C."""

import asyncio
import os
from collections import Counter
from collections.abc import Callable
from dataclasses import dataclass, field
from pathlib import Path

from beacon_gate.agents.addresses import AddressPolicy
from beacon_gate.agents.providers.choice import Choices, NoModel, open_providers
from beacon_gate.agents.target import Target
from beacon_gate.cli.output import counting, remark
from beacon_gate.cli.stopping import stopping_by
from beacon_gate.errors import BeaconGateError
from beacon_gate.files import write_private
from beacon_gate.harness.config import Config
from beacon_gate.harness.engine.attempt import Attempt
from beacon_gate.harness.engine.conversation import replay
from beacon_gate.harness.engine.plan import Plan, Scenario
from beacon_gate.harness.engine.preparation import set_up
from beacon_gate.harness.engine.runner import Evaluation, Options, Progress, evaluate
from beacon_gate.harness.engine.typed_answers import Meter
from beacon_gate.harness.saved import plan_file


def models_for(config: Config) -> Choices | None:
    try:
        return config.models(os.environ)
    except NoModel as missing:
        if config.require_model:
            raise BeaconGateError(f'{missing}\nFor the probes alone, set "requireModel": false.') from None
        remark(f"{missing}\nGoing on with the probes and the deterministic checks alone.")
        return None


def run_evaluation(
    target: Target,
    options: Options,
    models: Choices | None,
    policy: AddressPolicy,
    plan: Plan | None = None,
    save_to: Path | None = None,
) -> Evaluation:
    async def until_stopped(progress: Progress) -> Evaluation:
        stop, loop = asyncio.Event(), asyncio.get_running_loop()
        with stopping_by(lambda: loop.call_soon_threadsafe(stop.set)):
            async with open_providers(models, os.environ) as providers:
                return await evaluate(
                    target, options, providers, policy, plan=plan, progress=progress, stop=stop
                )

    with counting("Preparing") as show:
        return asyncio.run(until_stopped(_Shown(show, options.k, save_to)))


def run_replay(
    target: Target,
    options: Options,
    models: Choices | None,
    policy: AddressPolicy,
    plan: Plan,
    scenario: Scenario,
    earlier: Attempt,
) -> Attempt:
    async def again() -> Attempt:
        async with (
            open_providers(models, os.environ) as providers,
            set_up(target, providers, policy, options.limits, Meter(options.max_tokens)) as setup,
        ):
            return await replay(setup, plan, scenario, earlier)

    return asyncio.run(again())


@dataclass
class _Shown(Progress):
    show: Callable[[str, int, int], None]
    k: int
    save_to: Path | None
    total: int = 0
    verdicts: Counter[str] = field(default_factory=Counter)

    async def planned(self, plan: Plan, meter: Meter) -> None:
        if self.save_to:
            write_private(self.save_to, plan_file(plan), replace=True)
        self.total = self.k * len(plan.scenarios)
        self._update(meter)

    async def attempted(self, attempt: Attempt, meter: Meter) -> None:
        self.verdicts[attempt.verdict] += 1
        self._update(meter)

    def _update(self, meter: Meter) -> None:
        done, counts = self.verdicts.total(), self.verdicts
        spent = f", {meter.tokens:,} tokens" if meter.tokens else ""
        text = f"{done} of {self.total}: {counts['fail']} failed, {counts['unevaluated']} unevaluated{spent}"
        self.show(text, done, self.total)
