// Answers that are not submitted yet. localStorage writes at once, so a reload cannot overtake the last keystroke.

const nameOf = (actorId) => `beacon-gate-draft ${actorId}`;

export function loadDraft(actorId, runId) {
  try {
    const draft = JSON.parse(localStorage.getItem(nameOf(actorId)));
    return draft?.runId === runId ? draft.entries : null;
  } catch {
    return null;
  }
}

/** Whether it could be saved. */
export function saveDraft(actorId, runId, entries) {
  return succeeds(() => localStorage.setItem(nameOf(actorId), JSON.stringify({ runId, entries })));
}

export function forgetDraft(actorId) {
  succeeds(() => localStorage.removeItem(nameOf(actorId)));
}

function succeeds(write) {
  try {
    write();
    return true;
  } catch {
    return false;
  }
}
