// Fetching one of the dashboard's own pages.

/** Resolves to the finished request, whose `response` is a document. This is the one parser that the policy allows. */
export function fetchPage(method, path, form = null) {
  return new Promise((resolve, reject) => {
    const request = new XMLHttpRequest();
    request.open(method, location.origin + path); // The address bar's URL may have the password in it.
    request.responseType = "document";
    request.onload = () => resolve(request);
    request.onerror = () => reject(new Error("The Gate did not answer. Check the connection, and try again."));
    request.send(form);
  });
}
