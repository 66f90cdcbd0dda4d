// Small behaviours, attached through data attributes because the CSP allows no inline script.
import { closeEditor, openEditors } from "./requests.js";
import { showError } from "./toasts.js";

const YEAR_IN_SECONDS = 365 * 24 * 3600;
const root = document.documentElement;

function on(type, selector, act) {
  document.addEventListener(type, (event) => {
    const element = event.target.closest?.(selector);
    if (element) act(element, event);
  });
}

function markTheme() {
  for (const choice of document.querySelectorAll("[data-theme-choice]")) {
    choice.ariaPressed = choice.dataset.themeChoice === root.dataset.theme;
  }
}
markTheme();

on("click", "[data-theme-choice]", ({ dataset }) => {
  root.dataset.theme = dataset.themeChoice;
  // A cookie, so that the server sends the next page in this theme and nothing flashes.
  document.cookie = `thyma_theme=${dataset.themeChoice}; path=/; max-age=${YEAR_IN_SECONDS}; samesite=lax`;
  markTheme();
});

on("click", "[data-copy]", async (button) => {
  try {
    await navigator.clipboard.writeText(button.dataset.copy);
  } catch {
    // The clipboard API is unavailable over plain HTTP.
    getSelection().selectAllChildren(button.previousElementSibling);
    return showError("The browser would not copy it. It is selected: press Ctrl+C.");
  }
  const icon = button.querySelector("use").href;
  icon.baseVal = icon.baseVal.replace("#copy", "#check");
  setTimeout(() => (icon.baseVal = icon.baseVal.replace("#check", "#copy")), 1500);
});

on("click", "[data-back]", () => history.back());
on("click", "[data-show]", ({ dataset }) => document.getElementById(dataset.show).showModal());
on("click", "[data-open-menu]", (button) => (button.ariaExpanded = button.ariaExpanded !== "true"));
on("click", "[data-cancel]", (link, event) => {
  event.preventDefault();
  const editor = link.closest("[data-editing]");
  if (link.dataset.cancel === "unasked") closeEditor(editor);
  else cancelEditor(editor);
});

for (const type of ["click", "focusin"]) {
  document.addEventListener(type, ({ target }) => {
    for (const menu of document.querySelectorAll(".menu[open]")) menu.open = menu.contains(target);
  });
}

on("change", ".selectable", (list, { target }) => {
  if (target.type !== "checkbox" || target.closest("[data-editing]")) return;
  const all = list.querySelector("[data-tick-all]");
  const boxes = [...list.querySelectorAll("input[name=id]")];
  if (target === all) for (const box of boxes) box.checked = all.checked;
  const count = boxes.filter((box) => box.checked).length;
  all.checked = count === boxes.length;
  all.indeterminate = count > 0 && !all.checked;
  list.querySelector("[data-tick-count]").textContent = `${count} selected`;
});

on("mouseover", "time:not([title])", (time) => (time.title = new Date(time.dateTime).toLocaleString()));

function hasUnsavedText(region) {
  const fields = region.querySelectorAll("textarea, input[type=text]");
  return [...fields].some((field) => field.value !== field.defaultValue) || !!region.querySelector("[role=alert], .field-error");
}

export function cancelEditor(editor) {
  if (!hasUnsavedText(editor) || confirm("Discard what you typed?")) closeEditor(editor);
}

// A stray click on a link would discard the text in an open editor, or a rewrite in Review.
addEventListener("beforeunload", (event) => {
  const drafts = [...openEditors(), ...document.querySelectorAll("[data-draft][open]")];
  if (drafts.some(hasUnsavedText)) event.preventDefault();
});
