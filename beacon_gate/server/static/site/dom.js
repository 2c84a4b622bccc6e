// Building a page's parts. A string is always text, and never markup.

/** `element("a", { href }, "text", child)`. An attribute or a child that is null, undefined or false is left out. */
export function element(tag, attributes = {}, ...children) {
  const made = document.createElement(tag);
  for (const [name, value] of Object.entries(attributes)) {
    if (isGiven(value)) made.setAttribute(name, value === true ? "" : value);
  }
  made.append(...children.flat().filter(isGiven));
  return made;
}

/** Has the browser save `text` as a file. */
export function download(name, text, type = "application/json") {
  const href = URL.createObjectURL(new Blob([text], { type }));
  element("a", { href, download: name }).click();
  setTimeout(() => URL.revokeObjectURL(href), 60_000);
}

function isGiven(value) {
  return value !== null && value !== undefined && value !== false;
}
