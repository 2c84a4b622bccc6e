// The two ways in which a check does not pass. Each message is a sentence for the reader.

/** What was given is wrong. */
export class Fault extends Error {}

/** There is nothing to make the check with, which says nothing against the evidence. */
export class Uncheckable extends Error {}

export function demand(holds, reason) {
  if (!holds) throw new Fault(reason);
}
