// The screen between runs and after the last: the result, the completion code and the evidence.

import { element } from "../site/dom.js";
import { saveJson } from "./saving.js";
import { bind, show } from "./stage.js";

const MODES = {
  human: "A person, with no help from an AI",
  human_with_agent: "A person, with help from an AI",
  agent: "An AI agent",
  script: "A script",
  undisclosed: "Nothing",
};

export async function showOutcome(journey, { study, runs, limit, hasRunsLeft }) {
  const { me } = journey;
  const { code, return_url: returnUrl } = study.completion ?? {};
  const sealed = runs.filter(({ status }) => status === "sealed");
  const latest = sealed.at(-1);
  const hasExpired = runs.at(-1)?.status === "expired";
  const isClosed = study.status === "closed";
  const mayRun = hasRunsLeft && !isClosed;
  const evidenceOf = (run) => me.get(`/runs/${run.run_id}/evidence`);
  const evidenceButton = (run) => {
    const label = runs.length > 1 ? `Download the evidence of run ${run.run_number}` : "Download the evidence";
    return bind(element("button", {}, label), async () =>
      saveJson(`run-${run.run_number}.json`, await evidenceOf(run)),
    );
  };
  const values = {
    heading: headingFor({ code, isClosed, hasExpired, runs, limit }),
    hasExpired,
    isClosed,
    hasNoCode: !code && !mayRun,
    hasMore: mayRun && !code,
    mayRepeat: mayRun && code,
    code,
    returnUrl,
    returnHost: returnUrl && new URL(returnUrl).host,
    resultHeading: runs.length > 1 ? `The result of run ${latest?.run_number}` : "Your result",
    evidence: sealed.map(evidenceButton),
    ...(latest && describe(await evidenceOf(latest))),
  };
  show("outcome", values, {
    ...journey.rights,
    copy: () => copy(code),
    again: () => journey.resume({ wantsRun: true }),
  });
}

function headingFor({ code, isClosed, hasExpired, runs, limit }) {
  if (code) return "Thank you. You have finished";
  if (isClosed) return "The study has closed";
  return hasExpired ? "Time ran out" : `Run ${runs.length} of ${limit} is done`;
}

function describe({ assessment: { task, action, attribution, declared_mode }, opening }) {
  const checks = Object.values(task.checks ?? opening?.checks ?? {});
  const untaken = action.decision === "denied" ? "Refused, since nobody vouched for the run" : "Not taken";
  return {
    answers: checks.length
      ? `${checks.filter(Boolean).length} of ${checks.length} right`
      : "Recorded. Your score appears here once the study closes",
    action: action.committed ? "Taken" : untaken,
    declared: MODES[declared_mode],
    vouched: attribution.issuer ? `By ${attribution.issuer}` : "By nobody",
  };
}

async function copy(code) {
  const status = document.getElementById("copied");
  try {
    await navigator.clipboard.writeText(code);
    status.textContent = "Copied.";
  } catch {
    getSelection().selectAllChildren(document.querySelector(".code"));
    status.textContent = "This browser would not copy it. It is selected, for you to copy.";
  }
}
