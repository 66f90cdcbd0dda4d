// Hooks for every htmx request: the CSRF token, error toasts, and the refresh after a change.
import { addRequestKey, dropRequestKey, guardButtonsThatMove, holdUntil, isUnderWay, pageLeft } from "./repeats.js";
import { showError } from "./toasts.js";

const CSRF_FIELD = "csrfmiddlewaretoken";
const csrfCookie = document.querySelector("meta[name=csrf-cookie]").content;
// Editors that were saved or cancelled, which the next refresh may replace.
const finished = new WeakSet();
let latestRefresh = 0;
// Resolves when the page shows the result of the latest action.
let resultShown;

// A preview is posted too, but changes nothing, and each one replaces the last through `hx-sync`.
const isAction = ({ verb, elt }) => verb === "post" && !elt.hasAttribute("hx-sync");

document.addEventListener("htmx:configRequest", ({ detail }) => {
  // From the cookie, since signing in again in another tab outdates the page's token.
  const cookie = document.cookie.split("; ").find((each) => each.startsWith(`${csrfCookie}=`));
  if (cookie) {
    detail.formData.delete(CSRF_FIELD);
    detail.headers["X-CSRFToken"] = cookie.slice(csrfCookie.length + 1);
  }
  if (isAction(detail)) addRequestKey(detail.elt, detail.formData);
  if (detail.elt.hasAttribute("data-omit-empty")) {
    for (const [name, value] of [...detail.formData]) if (!value) detail.formData.delete(name);
  }
});

document.addEventListener("htmx:confirm", (event) => isUnderWay(event.detail.elt) && event.preventDefault());

document.addEventListener("htmx:beforeSend", ({ detail: { elt, xhr, requestConfig } }) => {
  if (!isAction(requestConfig)) return;
  const answered = new Promise((resolve) => xhr.addEventListener("loadend", resolve));
  const shown = answered.then(() => {
    if (xhr.status !== 200) return;
    dropRequestKey(elt);
    return xhr.getResponseHeader("HX-Redirect") ? pageLeft() : resultShown;
  });
  holdUntil(elt, shown);
});

function showFailure(status, contentType, text, control) {
  const isOurs = contentType?.startsWith("text/plain") && text;
  showError(isOurs ? text : `The server answered ${status}. Try again.`, { offerSignIn: status === 401, control });
}

function showUnreachable(control) {
  showError("The server did not answer. What you typed is still here; try again.", { control });
}

document.addEventListener("htmx:responseError", ({ detail: { elt, xhr } }) => {
  showFailure(xhr.status, xhr.getResponseHeader("Content-Type"), xhr.responseText, elt);
  // The row has gone or changed, so the list is out of date.
  if ([404, 409].includes(xhr.status) && elt.closest("[data-row], #bulk, .review, [name=shown]")) refresh();
});
for (const type of ["htmx:sendError", "htmx:timeout"]) {
  document.addEventListener(type, ({ detail }) => showUnreachable(detail.elt));
}

export function openEditors() {
  return [...document.querySelectorAll("[data-editing]")].filter((each) => !finished.has(each));
}

// Preserve across a swap: open editors, secrets that are shown once, and unsubmitted input.
function rememberWork(region, cause = null) {
  const editors = [...region.querySelectorAll("[data-editing], [data-kept]")].filter((each) => !finished.has(each));
  const typed = [...region.querySelectorAll("textarea[id], input[id]")].filter(
    (field) => field.value !== field.defaultValue && !field.closest("[data-editing]") && !field.form?.contains(cause),
  );
  const unfolded = [...region.querySelectorAll("details[id][open]")].filter((each) => !each.contains(cause));
  const ticked = cause?.closest("#bulk") ? [] : [...region.querySelectorAll("[name=id]:checked")];
  return () => {
    for (const editor of editors.filter((each) => !each.isConnected)) {
      // `data-kept` may name an element that is there only while the secret is valid.
      if (editor.dataset.kept && !document.getElementById(editor.dataset.kept)) continue;
      const place = document.getElementById(editor.id);
      const list = document.querySelector("#results .list");
      if (place) place.replaceWith(editor);
      else if (list) list.prepend(editor);
      else [...document.querySelectorAll("#content > :is(.page-head, .tabs)")].at(-1).after(editor);
    }
    for (const { id } of unfolded) document.getElementById(id)?.setAttribute("open", "");
    for (const { id, value } of typed) {
      const field = document.getElementById(id);
      if (field && field.type !== "file") field.value = value;
    }
    for (const { value } of ticked) {
      const box = document.querySelector(`input[name=id][value="${CSS.escape(value)}"]`);
      if (box && !box.checked) box.click();
    }
  };
}

function rememberFocus() {
  const focused = document.activeElement;
  const rows = () => [...document.querySelectorAll("[data-row], li[data-editing]")];
  const position = rows().indexOf(focused.closest("[data-row], li[data-editing]"));
  const wasInComposer = focused.closest("#composer");
  const wasInBulkBar = focused.closest("#bulk");
  const { selectionStart, selectionEnd } = focused;
  return () => {
    const same = focused.isConnected ? focused : focused.id && document.getElementById(focused.id);
    const row = wasInBulkBar ? rows()[0] : rows()[Math.min(position, rows().length - 1)];
    const next = same || (row && row.querySelector("a")) || (wasInComposer && document.getElementById("new-memory"));
    if (next) next.focus({ preventScroll: true });
    if (same && selectionStart != null) same.setSelectionRange(selectionStart, selectionEnd);
  };
}

// What such a page shows depends on its form, not on its address. The hooks above report a failure.
async function postAgain(form) {
  const restoreFocus = rememberFocus();
  await htmx.ajax("post", location.pathname, { source: form }).catch(() => {});
  if (document.activeElement === document.body) restoreFocus();
}

// Fetches the page again, so that every count and list on it is current.
export async function refresh(cause) {
  const preview = document.querySelector("form[data-preview]");
  if (preview) return postAgain(preview);
  const turn = ++latestRefresh;
  let response, html;
  try {
    response = await fetch(location.href, { headers: { "HX-Request": "true" } });
    html = await response.text();
  } catch {
    return showUnreachable();
  }
  if (turn !== latestRefresh) return;
  if (!response.ok) return showFailure(response.status, response.headers.get("Content-Type"), html);
  const page = new DOMParser().parseFromString(html, "text/html");
  const restoreWork = rememberWork(document.getElementById("content"), cause);
  const restoreFocus = rememberFocus();
  guardButtonsThatMove();
  for (const id of ["content", "nav"]) {
    const fresh = page.getElementById(id);
    if (!fresh) continue;
    document.getElementById(id).replaceWith(fresh);
    htmx.process(fresh);
  }
  restoreWork();
  restoreFocus();
}

export function closeEditor(editor) {
  finished.add(editor);
  // On a page of its own, a form has no list row to collapse into.
  const isWholePage = editor.querySelector("form").getAttribute("action") === location.pathname;
  resultShown = isWholePage ? pageLeft() : refresh();
  if (isWholePage) location.href = editor.querySelector("[data-cancel]").href;
}

document.addEventListener("thyma:changed", ({ target }) => {
  const editor = target.closest("[data-editing]");
  if (editor) closeEditor(editor);
  else resultShown = refresh(target);
});

document.addEventListener("htmx:beforeOnLoad", ({ detail: { elt, xhr } }) => {
  guardButtonsThatMove();
  // A redirect means that the editor was saved, so it must not trigger the unsaved-changes prompt.
  const editor = elt.closest("[data-editing]");
  if (editor && xhr.getResponseHeader("HX-Redirect")) finished.add(editor);
});

let restoreAfterSearch;
document.addEventListener("htmx:beforeSwap", ({ detail }) => {
  if (detail.shouldSwap && detail.target.id === "results") restoreAfterSearch = rememberWork(detail.target);
});
document.addEventListener("htmx:afterSwap", ({ target }) => {
  restoreAfterSearch?.();
  restoreAfterSearch = undefined;
  if (!target.matches("[data-editing]")) return;
  const fields = [...target.querySelectorAll("textarea, input[name=title]")];
  const first = fields.find((field) => field.checkVisibility());
  first?.focus();
  first?.setSelectionRange(first.value.length, first.value.length);
});

// A second press of Edit or New would replace the open form with a blank one.
document.addEventListener("htmx:beforeRequest", (event) => {
  const { target, requestConfig } = event.detail;
  if (requestConfig.verb === "get" && target.matches("[data-editing]")) event.preventDefault();
});
