// Keeps the menu's unread count current. It polls, so that an idle page holds no connection.
import { showIfShutOut } from "./toasts.js";

const POLL_MILLISECONDS = 10000;

async function update() {
  if (document.hidden) return;
  const link = () => document.querySelector("[data-unread]");
  try {
    const response = await fetch(link().dataset.unread, { headers: { "HX-Request": "true" } });
    showIfShutOut(response);
    if (!response.ok) return;
    const badge = (await response.text()).trim();
    link().querySelector(".badge")?.remove();
    link().insertAdjacentHTML("beforeend", badge);
  } catch {
    // The server may be restarting. The next poll tries again.
  }
}

if (document.querySelector("[data-unread]")) {
  setInterval(update, POLL_MILLISECONDS);
  document.addEventListener("visibilitychange", update);
}
