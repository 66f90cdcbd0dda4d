// Keeps the task across a reload and Back. It is in the history entry, since an address would be logged.
const form = document.getElementById("task").form;
const FIELDS = ["task", "agent", "limit", "budget"];

form.addEventListener("htmx:configRequest", () => {
  history.replaceState({ tried: FIELDS.map((name) => [name, form.elements[name].value]) }, "");
});

addEventListener("pageshow", () => {
  if (!history.state?.tried) return;
  for (const [name, value] of history.state.tried) form.elements[name].value = value;
  htmx.trigger(form, "input");
});
