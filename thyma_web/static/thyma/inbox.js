// Keeps the inbox current without a reload. Of the composer it changes only the choice of recipients.
import { guardButtonsThatMove } from "./repeats.js";
import { showIfShutOut } from "./toasts.js";

const RETRY_MILLISECONDS = 3000;
const NEAR_THE_END_PIXELS = 240;
const shownHtml = new WeakMap();
let source, retry;
let isUpdating = false;
let isStale = false;

function swap(region, fresh) {
  const html = fresh.outerHTML;
  // Skip unchanged parts: replacing them would clear a text selection.
  if ((shownHtml.get(region) ?? region.outerHTML) === html) return;
  const focusedId = region.contains(document.activeElement) && document.activeElement.id;
  shownHtml.set(fresh, html);
  region.replaceWith(fresh);
  htmx.process(fresh);
  if (focusedId) document.getElementById(focusedId)?.focus({ preventScroll: true });
}

function nameRecipient() {
  const chosen = document.querySelector("#reply-to :checked");
  if (chosen) document.querySelector("[data-recipient]").textContent = chosen.closest("label").textContent.trim();
}

// A reply is for whoever wrote last, unless somebody else was chosen or it is already being typed.
function rememberRecipient() {
  const chosen = document.querySelector("#reply-to :checked");
  const isSettled = chosen && (chosen.form.elements.text.value.trim() || !chosen.defaultChecked);
  return () => {
    if (!chosen || chosen.isConnected) return;
    const { form } = document.querySelector("#reply-to input");
    if (isSettled) form.elements.to.value = chosen.value;
    form.dispatchEvent(new Event("input", { bubbles: true }));
  };
}

function showTheEnd() {
  document.querySelector(".message:last-child")?.scrollIntoView({ block: "nearest" });
}

async function update() {
  isStale = true;
  if (isUpdating) return;
  isUpdating = true;
  try {
    while (isStale) {
      isStale = false;
      const response = await fetch(location.href, { headers: { "HX-Request": "true" } });
      showIfShutOut(response);
      if (!response.ok) throw new Error(response.statusText);
      const page = new DOMParser().parseFromString(await response.text(), "text/html");
      const thread = document.getElementById("thread");
      const bottom = thread?.getBoundingClientRect().bottom;
      const count = thread?.querySelectorAll(".message").length;
      const restoreRecipient = rememberRecipient();
      guardButtonsThatMove();
      for (const region of document.querySelectorAll("[data-live], #nav")) {
        const fresh = page.getElementById(region.id);
        if (fresh) swap(region, fresh);
      }
      restoreRecipient();
      const hasGrown = document.querySelectorAll(".message").length > count;
      if (hasGrown && bottom > 0 && bottom < innerHeight + NEAR_THE_END_PIXELS) showTheEnd();
    }
  } catch {
    reconnectSoon();
  } finally {
    isUpdating = false;
  }
}

function reconnectSoon() {
  clearTimeout(retry);
  retry = setTimeout(connect, RETRY_MILLISECONDS);
}

// A hidden tab holds no connection, since a browser allows only six, and marks nothing as read.
function connect() {
  source?.close();
  if (document.hidden) return;
  source = new EventSource(document.querySelector("[data-changes]").dataset.changes);
  source.onmessage = update;
  source.onerror = ({ target }) => {
    if (target.readyState !== EventSource.CLOSED) return;
    reconnectSoon();
    // An EventSource does not say why it was refused, but a fetch does.
    update();
  };
}

document.addEventListener("visibilitychange", connect);
document.addEventListener("input", nameRecipient);
document.addEventListener("click", ({ target }) => {
  const example = target.closest("[data-example]");
  if (!example) return;
  const { to, text } = document.querySelector("#mail-composer form").elements;
  text.value = example.dataset.example || example.textContent;
  to.value = example.dataset.to ?? to.value;
  (to.value ? text : to).focus();
  text.dispatchEvent(new Event("input", { bubbles: true }));
});

connect();
showTheEnd();
if (new URLSearchParams(location.search).has("to")) {
  const { to, text } = document.querySelector("#mail-composer form")?.elements ?? {};
  (to?.value ? text : to)?.focus();
}
