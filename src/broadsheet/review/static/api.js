// Requests to the server. review/views.py defines the responses, and review/edits.py the edits.

export const HTTP_CONFLICT = 409;

export const getPageUrl = ({ issueKey, number }) => `api/issues/${issueKey}/${number}`;

/** Sends a GET request, or a POST request if there is a `body`. A thrown error has the response's `status`. */
export async function fetchJson(url, body) {
  const headers = { "Content-Type": "application/json" };
  const options = body && { method: "POST", headers, body: JSON.stringify(body) };
  const response = await fetch(url, options).catch(() => {
    throw new Error("The server does not respond, so nothing was changed. Is `broadsheet review` still running?");
  });
  const result = await response.json().catch(() => ({}));
  if (response.ok) return result;
  throw Object.assign(new Error(result.error ?? response.statusText), { status: response.status });
}
