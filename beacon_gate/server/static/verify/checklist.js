// The checks of one verification, in order. After a failure no other is made, since each rests on those before.

import { Fault, Uncheckable } from "./faults.js";

export class Checklist {
  /** Each is `{ name, status, reason }`, and its status is "passed", "failed" or "not made". */
  checks = [];

  /** `check` returns why it passed, or throws. */
  async make(name, check) {
    const outcome = this.hasFailed ? notMade("An earlier check failed.") : await outcomeOf(check);
    this.checks.push({ name, ...outcome });
  }

  get hasFailed() {
    return this.checks.some((each) => each.status === "failed");
  }

  hasPassed(name) {
    return this.checks.some((each) => each.name === name && each.status === "passed");
  }
}

async function outcomeOf(check) {
  try {
    return { status: "passed", reason: await check() };
  } catch (error) {
    if (error instanceof Uncheckable) return notMade(error.message);
    if (error instanceof Fault) return { status: "failed", reason: error.message };
    throw error;
  }
}

function notMade(reason) {
  return { status: "not made", reason };
}
