// From the address to this browser's place in a study. Nothing here sends the invitation anywhere.

import { element } from "../site/dom.js";
import { Channel } from "./channel.js";
import { Journey } from "./journey.js";
import { Participant } from "./participant.js";
import { allPlaces, changePlace, findPlace, placeId } from "./places.js";
import { newKey } from "./signing.js";
import { Mistake, gateOrigin, show, showFailure, showWaiting } from "./stage.js";

const TOKEN = /bgi_[\w-]{43}/;

addEventListener("hashchange", () => location.reload());
arrive().catch(showFailure);

async function arrive() {
  const fragment = location.hash.slice(1);
  if (location.origin !== gateOrigin) {
    return show("elsewhere", { origin: gateOrigin, link: `${gateOrigin}${location.pathname}${location.hash}` });
  }
  const key = await newKey().catch(() => null);
  if (!key) return show("no-signing");
  let place;
  try {
    const [token] = fragment.match(TOKEN) ?? [];
    place = token ? await keep(token, key) : await findPlace(fragment);
    if (!place) return showSaved(await allPlaces(), fragment);
  } catch {
    return show("no-storage");
  }
  history.replaceState(null, "", `#${place.id}`);
  await new Journey(new Participant(new Channel(showWaiting), place)).resume();
}

/** The invitation's place, which gets `key` if it is new. */
async function keep(token, key) {
  const place = await changePlace(await placeId(token), (kept) => kept ?? { openedAt: Date.now(), token, key });
  if (!place?.receipt && !place?.key.privateKey) throw new Error("The key was not kept.");
  return place;
}

function showSaved(places, fragment) {
  const saved = places.filter((place) => place.key).sort((one, other) => other.openedAt - one.openedAt);
  const open = (form) => {
    const [token] = form.get("link").replace(/\s/g, "").match(TOKEN) ?? [];
    if (!token) throw new Mistake("That is not a whole invitation. It ends with bgi_ and 43 more characters.");
    location.replace(`#${token}`);
  };
  show("no-link", { isUnknown: fragment, saved: saved.length && saved.map(savedEntry) }, { open });
}

function savedEntry({ id, studyId, openedAt }) {
  const link = element("a", { href: `#${id}` }, studyId ? `Study ${studyId}` : "An invitation");
  return element("li", {}, link, `, opened ${new Date(openedAt).toLocaleString()}`);
}
