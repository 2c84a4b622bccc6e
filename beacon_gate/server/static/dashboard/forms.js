// Sends a [data-stays] form without leaving the page, so that a refusal keeps what was typed. The server never
// sends a prompt or a credential back. A [data-once] form leaves the page, and a second press does nothing.
// Once it is accepted, a [data-reloads] form shows the same page again, and a [data-replaces] form leaves no way back to its page.
// The next page says a form's [data-done], or the ?done= that the server redirected to. A button with [data-confirm] asks that first.

import { element } from "../site/dom.js";
import { fetchPage } from "./pages.js";

const DONE = "beacon-gate-done";

addEventListener("submit", async (event) => {
  const { target: form, submitter: button } = event;
  const question = button?.dataset.confirm;
  if (form.ariaBusy || (question && !confirm(question))) return event.preventDefault();
  if ("once" in form.dataset) form.ariaBusy = "true";
  if (!("stays" in form.dataset)) return;
  event.preventDefault();
  form.ariaBusy = "true";
  const path = button?.getAttribute("formaction") ?? form.getAttribute("action");
  try {
    const reply = await fetchPage("POST", path, new URLSearchParams(new FormData(form, button)));
    if (reply.status === 200) return moveOn(form, new URL(reply.responseURL));
    const refusal = reply.response?.getElementById("refusal");
    complain(form, refusal?.textContent ?? `The Gate answered ${reply.status}.`, refusal?.dataset.field);
  } catch (error) {
    complain(form, error.message);
  }
  form.ariaBusy = null;
});

function moveOn({ dataset }, url) {
  const done = url.searchParams.get("done") ?? dataset.done;
  url.searchParams.delete("done");
  if (done) withStorage((storage) => storage.setItem(DONE, done));
  if ("reloads" in dataset) location.reload();
  else if ("replaces" in dataset) location.replace(url);
  else location.assign(url);
}

withStorage((storage) => {
  document.getElementById("done").textContent = storage.getItem(DONE);
  storage.removeItem(DONE);
});

function withStorage(use) {
  try {
    use(sessionStorage);
  } catch {
    // Where storage is blocked, nothing is said.
  }
}

// An agent of any shape has to be described.
addEventListener("change", ({ target }) => {
  if (target.name === "protocol" && target.value === "http") document.getElementById("wire").open = true;
});

// A [data-back] link returns to the page that led here, with its filter and its place in the list.
addEventListener("click", (event) => {
  const cameFromHere = document.referrer.startsWith(`${location.origin}/`) && history.length > 1;
  if (!event.target.closest("[data-back]") || !cameFromHere) return;
  event.preventDefault();
  history.back();
});

// A page that comes back from the browser's cache may be sent again.
addEventListener("pageshow", () => [...document.forms].forEach((form) => (form.ariaBusy = null)));

// A page that a form made is not made again by reloading it or coming back to it: that leads to [data-instead].
const made = document.querySelector("[data-instead]");
if (made) history.replaceState(null, "", made.dataset.instead);

function complain(form, text, name) {
  document.getElementById("complaint")?.remove();
  document.querySelector("[aria-invalid]")?.removeAttribute("aria-invalid");
  const field = name && form.elements.namedItem(name.split(".").pop());
  field?.closest?.("details")?.setAttribute("open", "");
  const label = field?.closest?.("label");
  const said = label ? text.replace(`${name}: `, "") : text;
  const complaint = element("p", { id: "complaint", class: "notice bad", role: "alert" }, said);
  (label ?? form).after(complaint);
  if (label) {
    field.setAttribute("aria-invalid", "true");
    field.focus();
  }
  complaint.scrollIntoView({ block: "nearest" });
}
