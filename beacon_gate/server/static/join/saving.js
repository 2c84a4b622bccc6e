// The files that a participant takes away, in the form that `beacon-gate verify` reads.

import { download } from "../site/dom.js";

export function saveJson(name, value) {
  download(name, `${JSON.stringify(value, null, 2)}\n`);
}
