// Toasts for confirmations and errors. An error stays until it is dismissed or a later request succeeds.
import { guardButtonsThatMove, isOnGuardedButton } from "./repeats.js";

const TOAST_MILLISECONDS = 10_000;
const MAX_CONFIRMATIONS = 3;
const toasts = document.getElementById("toasts");
let failedControl, shutOutToast, ignoredToast;

const newToast = () => document.getElementById("toast-template").content.firstElementChild.cloneNode(true);
const errorToast = () => toasts.querySelector(".error");

export function showError(text, { offerSignIn = false, control = null } = {}) {
  const toast = newToast();
  // Splitting on a group leaves the text between backticks at the odd places.
  const parts = text.split(/`([^`\n]+)`/);
  const asCode = (textContent) => Object.assign(document.createElement("code"), { textContent });
  toast.querySelector("span").replaceChildren(...parts.map((part, place) => (place % 2 ? asCode(part) : part)));
  toast.querySelector("a").hidden = !offerSignIn;
  errorToast()?.remove();
  failedControl = control;
  toasts.append(toast);
  return toast;
}

// A success removes only an error that was on the screen when its request was sent.
const errorsBefore = new WeakMap();
document.addEventListener("htmx:beforeSend", ({ detail: { elt, xhr } }) => {
  // Previews, searches and polls are sent by a timer, so they remove only their own errors.
  if (elt === failedControl || !elt.hasAttribute("hx-trigger")) errorsBefore.set(xhr, errorToast());
});
document.addEventListener("htmx:afterRequest", ({ detail: { successful, xhr } }) => {
  if (successful) errorsBefore.get(xhr)?.remove();
});

export function showIgnored(what) {
  ignoredToast?.remove();
  ignoredToast = newToast();
  ignoredToast.className = "toast ignored";
  ignoredToast.querySelector("span").textContent = `That ${what} was ignored, since the page was still changing.`;
  // Above the others, so that no Undo button moves.
  toasts.prepend(ignoredToast);
  expire(ignoredToast);
}

// The second half of a double click was not meant as another action, so it needs no word.
addEventListener("mousedown", (event) => event.detail === 1 && isOnGuardedButton(event) && showIgnored("click"));
document.addEventListener("htmx:beforeSend", () => ignoredToast?.remove());

// For requests made in the background. It tells the person once, and takes it back when they are in again.
export function showIfShutOut(response) {
  if (response.ok) {
    shutOutToast?.remove();
    shutOutToast = undefined;
  } else if (response.status === 401) {
    shutOutToast ??= showError("You are signed out, so this page no longer updates.", { offerSignIn: true });
  } else if (response.status === 404) {
    shutOutToast ??= showError("This page no longer updates: it is gone, or you have lost access to it.");
  }
}

function expire(toast) {
  setTimeout(() => (toast.matches(":hover, :focus-within") ? expire(toast) : toast.remove()), TOAST_MILLISECONDS);
}

function tidy() {
  const confirmations = [...toasts.querySelectorAll(".toast:not(.error, .ignored, [hidden])")];
  for (const toast of confirmations.slice(0, -MAX_CONFIRMATIONS)) toast.remove();
  for (const toast of confirmations.filter((each) => !each.dataset.timed)) {
    toast.dataset.timed = "yes";
    expire(toast);
  }
}

new MutationObserver(tidy).observe(toasts, { childList: true });
tidy();

toasts.addEventListener("click", ({ target }) => {
  if (!target.closest("[data-dismiss]")) return;
  guardButtonsThatMove();
  target.closest(".toast").remove();
});
toasts.addEventListener("htmx:afterRequest", ({ detail }) => {
  // Hidden, not removed: the reply's events still have to bubble up from its button.
  if (detail.successful) detail.elt.closest(".toast").hidden = true;
});
