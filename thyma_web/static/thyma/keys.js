// Keyboard shortcuts. A key clicks the control with that data-key, preferring one in the focused row.
import { cancelEditor } from "./controls.js";
import { isSettling } from "./repeats.js";
import { showIgnored } from "./toasts.js";

const ACTING_KEYS = /^(Enter|[^jk])$/;
const letterKeys = document.getElementById("letter-keys");
if (letterKeys) {
  letterKeys.checked = !localStorage.getItem("thyma-no-letter-keys");
  letterKeys.addEventListener("change", () => {
    localStorage.setItem("thyma-no-letter-keys", letterKeys.checked ? "" : "yes");
  });
}

function moveBy(step) {
  const rows = [...document.querySelectorAll("[data-row]:has(a)")];
  const position = rows.indexOf(document.activeElement.closest("[data-row]"));
  const link = rows[position < 0 ? 0 : position + step]?.querySelector("a");
  link?.focus();
  return link;
}

function searchProject() {
  const field = document.querySelector("[data-project-search]") ?? document.getElementById("project-search");
  if (!field.checkVisibility()) document.querySelector("[data-open-menu]").click();
  field.select();
  field.focus();
  return field;
}

function press(control) {
  if (control?.type === "search") control.focus();
  else control?.click();
  return control;
}

function controlFor(key) {
  const selector = `[data-key="${CSS.escape(key)}"]`;
  const inRow = document.activeElement.closest("[data-row]")?.querySelector(selector);
  return inRow ?? [...document.querySelectorAll(selector)].find((each) => !each.closest("[data-row]"));
}

const ACTIONS = {
  "/": searchProject,
  j: () => moveBy(1),
  k: () => moveBy(-1),
  z: () => press([...document.querySelectorAll(".toast:not([hidden]) [data-undo]")].at(-1)),
};

// A form without an address of its own is posted by its submit button.
function submit(form) {
  if (form?.matches("[method=post], [hx-post], [role=search]")) form.requestSubmit();
  else form?.querySelector("[type=submit]")?.click();
}

function escape(target) {
  const menu = target.closest(".menu[open]");
  const editor = target.closest("[data-editing]");
  if (menu) {
    menu.open = false;
    menu.querySelector("summary").focus();
  } else if (editor) {
    cancelEditor(editor);
  } else if (target.type !== "search" || !target.value) {
    target.blur();
  }
}

let lastKey;

document.addEventListener("keydown", (event) => {
  const { key, target } = event;
  const isRepeated = key === lastKey;
  lastKey = key;
  if (event.isComposing || target.closest("dialog")) return;
  if (key === "Escape") return escape(target);
  if (key === "Enter" && (event.ctrlKey || event.metaKey)) return submit(target.form);
  if (key === "ArrowDown" && target.id === "q" && moveBy(1)) return event.preventDefault();
  const isTyping = target.matches("textarea, select, input:not([type=checkbox], [type=radio])");
  if (isTyping || event.ctrlKey || event.metaKey || event.altKey) return;
  // After an action the focus is on another row, which a second press was not meant for.
  if (isRepeated && isSettling() && ACTING_KEYS.test(key)) {
    if (!event.repeat) showIgnored("key");
    return event.preventDefault();
  }
  // Key repeat may move through the list, but must not repeat actions such as delete.
  if (!letterKeys?.checked || (event.repeat && !"jk".includes(key))) return;
  if (ACTIONS[key] ? ACTIONS[key]() : press(controlFor(key))) event.preventDefault();
});
