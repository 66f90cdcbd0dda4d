// Makes each action happen once: it absorbs second clicks and keys, and marks retries for the server.
// A click or key is a repeat if it comes this soon after the first,
const REPEAT_MILLISECONDS = 700;
// or so soon after the page changed that nobody could have seen the change.
const REACTION_MILLISECONDS = 300;
// No event says that a navigation was stopped, so a form is given back after this long.
const LEAVING_MILLISECONDS = 10_000;
const ACTION_BUTTONS = "button[hx-post], form:is([method=post], [hx-post]) [type=submit]";
const LAST_CLICK = "thyma-last-click";
const underWay = new Set();
// The animations that keep the pointer off a button. Unlike a class, they leave the markup as it is.
const guards = new Set();
let requestKeys = new WeakMap();
let actedAt = Number(sessionStorage.getItem(LAST_CLICK));
let settledAt = 0;

const timeToSettle = () => Math.max(actedAt + REPEAT_MILLISECONDS - Date.now(), REACTION_MILLISECONDS);

export const isUnderWay = (control) => underWay.has(control);
export const isSettling = () => underWay.size > 0 || performance.now() < settledAt;
export const pageLeft = () => new Promise((resolve) => setTimeout(resolve, LEAVING_MILLISECONDS));

// `shown` resolves when the page shows the result of the control's action.
export async function holdUntil(control, shown) {
  underWay.add(control);
  control.ariaBusy = "true";
  actedAt = Date.now();
  await shown;
  release(control);
  settledAt = performance.now() + timeToSettle();
}

function release(control) {
  underWay.delete(control);
  control.ariaBusy = null;
}

// A control keeps its key until it succeeds, so the server can tell a retry from a new action.
export function addRequestKey(control, formData) {
  // `randomUUID` is unavailable over plain HTTP.
  if (!requestKeys.has(control)) requestKeys.set(control, crypto.getRandomValues(new Uint32Array(4)).join("-"));
  formData.set("request_key", requestKeys.get(control));
}

export const dropRequestKey = (control) => requestKeys.delete(control);

function ignorePointerBriefly(button) {
  const guard = button.animate({ pointerEvents: ["none", "none"] }, Infinity);
  guards.add(guard);
  setTimeout(() => {
    guards.delete(guard);
    guard.cancel();
  }, timeToSettle());
}

export function isOnGuardedButton({ target, clientX: x, clientY: y }) {
  return [...guards].some(({ effect: { target: button } }) => {
    const { left, right, top, bottom } = button.getBoundingClientRect();
    return target.contains(button) && left <= x && x <= right && top <= y && y <= bottom;
  });
}

// Each button, with what it would do, to what, and where it is on the screen.
function describeButtons() {
  return [...document.querySelectorAll(ACTION_BUTTONS)].map((button) => {
    const { x, y } = button.getBoundingClientRect();
    const subject = button.closest("li, tr, form, section")?.textContent;
    return [button, [Math.round(x), Math.round(y), button.getAttribute("hx-post"), button.value, subject].join()];
  });
}

// Call just before changing the page. A click that was aimed at the old layout then hits nothing.
export function guardButtonsThatMove() {
  const before = new Set(describeButtons().map(([, description]) => description));
  queueMicrotask(() => {
    for (const [button, description] of describeButtons()) if (!before.has(description)) ignorePointerBriefly(button);
  });
}

// The same holds when the first click loaded this page.
addEventListener("click", () => sessionStorage.setItem(LAST_CLICK, (actedAt = Date.now())), { capture: true });
if (Date.now() - actedAt < REPEAT_MILLISECONDS) {
  document.querySelectorAll(ACTION_BUTTONS).forEach(ignorePointerBriefly);
}

// A second submit would cancel the first one's navigation, and lose its reply and its cookies.
document.addEventListener("submit", (event) => {
  const form = event.target;
  if (event.defaultPrevented || !form.matches("[method=post]")) return;
  if (isUnderWay(form)) return event.preventDefault();
  form.addEventListener("formdata", ({ formData }) => addRequestKey(form, formData), { once: true });
  holdUntil(form, pageLeft());
});

addEventListener("pageshow", ({ persisted: isFromHistory }) => {
  if (!isFromHistory) return;
  underWay.forEach(release);
  requestKeys = new WeakMap();
});
