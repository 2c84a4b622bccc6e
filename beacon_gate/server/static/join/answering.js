// A started run: its form, its action, and the submission.

import { ignoring, isRefusal } from "./channel.js";
import { loadDraft, saveDraft } from "./drafts.js";
import { fieldFor } from "./fields.js";
import { complain, show } from "./stage.js";
import { presentTask } from "./tasks.js";
import { timer } from "./timer.js";

export async function showTask(journey, run) {
  const { me } = journey;
  const { actorId } = me.place;
  const [task, { questions }] = await Promise.all(
    ["task", "questions"].map((part) => me.get(`/runs/${run.run_id}/${part}`)),
  );
  const presented = presentTask(task, questions);
  const fields = presented.questions.map((question, at) => fieldFor(question, at + 1));
  const restore = () => loadDraft(actorId, run.run_id)?.forEach((entry, at) => fields[at].write(entry));
  const save = ({ currentTarget }) => {
    if (
      saveDraft(
        actorId,
        run.run_id,
        fields.map((field) => field.read()),
      )
    )
      return;
    complain(currentTarget, "This browser is not saving your answers as you go. Do not reload before you submit.");
  };
  restore();
  window.onstorage = restore; // What is typed in another tab. Assigning it drops the listener of an earlier form.
  for (const { node } of fields) node.addEventListener("input", save);

  const timeLeft = () => timer(me.channel, run.deadline_at, () => journey.resume());
  const showForm = () => {
    const values = {
      timer: timeLeft(),
      instructions: presented.instructions,
      questions: fields.map(({ node }) => node),
    };
    show("task", values, { ...journey.rights, next });
  };
  const next = () => {
    const [unanswered] = fields.filter((field) => !field.check());
    if (unanswered) {
      unanswered.node.querySelector("input").focus();
      return unanswered.node.scrollIntoView();
    }
    const submission = presented.submission(fields.map((field) => field.answer()));
    const submit = () => me.post(`/runs/${run.run_id}/submit`, submission);
    const isLocked = run.policy_id === "protected" && !run.attested;
    show(
      "action",
      { timer: timeLeft(), isCommitted: run.counter, isLocked },
      {
        act: journey.step(() => takeAction(me, run.run_id).then(submit)),
        submit: journey.step(submit),
        back: showForm,
      },
    );
  };
  showForm();
}

/** From wherever it stands. A denial is recorded in the run, which can still be submitted. */
async function takeAction(me, runId) {
  const run = await me.get(`/runs/${runId}`);
  if (run.counter) return;
  const { action_id } = run.action_id ? run : await me.post(`/runs/${runId}/actions`, { action: "mock_increment" });
  const commit = async () => {
    const { permit_id } = await me.post(`/actions/${action_id}/permit`);
    await me.post(`/actions/${action_id}/commit`, { permit_id });
  };
  await commit()
    .catch((error) => (isRefusal(error, "permit_invalid") ? commit() : Promise.reject(error))) // An outage outlasted it.
    .catch(ignoring("evidence_required", "already_committed"));
}
