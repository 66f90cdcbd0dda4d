// Connects opencode to Thyma, the project's shared memory. Without Thyma it does nothing.
import { execFile } from "node:child_process";
import { randomUUID } from "node:crypto";

const COMMAND = "@COMMAND@";
const WATCHED_TOOLS = ["bash", "read", "write", "edit", "multiedit", "patch", "apply_patch"];

export const Thyma = async ({ client, directory }) => {
  const ask = (moment, payload) =>
    new Promise((resolve) => {
      const child = execFile("sh", ["-c", COMMAND, moment], { timeout: 10000 }, (_, reply) => {
        try {
          resolve(JSON.parse(reply));
        } catch {
          resolve({});
        }
      });
      child.stdin.on("error", () => {});
      child.stdin.end(JSON.stringify({ cwd: directory, ...payload }));
    });

  // A subagent has a session of its own, whose prompt another agent wrote.
  const parentOf = (id) =>
    client.session.get({ path: { id } }).then(({ data }) => data?.parentID, () => undefined);

  return {
    "chat.message": async (input, output) => {
      const parts = output.parts.filter((part) => part.type === "text");
      const parent = await parentOf(input.sessionID);
      const payload = { input, parent, output: { message: output.message, parts } };
      const { context, user_message: message } = await ask("prompt", payload);
      if (message) client.tui.showToast({ body: { message, variant: "info" } }).catch(() => {});
      if (!context) return;
      // Parts are ordered by ID, so ours extends the last one's.
      const last = output.parts.at(-1)?.id ?? "prt_";
      output.parts.push({
        id: last + randomUUID().slice(0, 8),
        sessionID: input.sessionID,
        messageID: output.message.id,
        type: "text",
        synthetic: true,
        text: context,
      });
    },
    "tool.execute.before": async (input, output) => {
      if (!WATCHED_TOOLS.includes(input.tool) || input.tool === "read") return;
      const moment = input.tool === "bash" ? "before-command" : "before-edit";
      const { deny } = await ask(moment, { input, output });
      if (deny) throw new Error(deny);
    },
    "tool.execute.after": async (input, output) => {
      if (!WATCHED_TOOLS.includes(input.tool) || !output) return;
      const { context } = await (input.tool === "read"
        ? ask("at-file", { input })
        : ask("after-tool", { input, output }));
      if (context) output.output += `\n\n${context}`;
    },
    "experimental.session.compacting": async (input) => {
      await ask("compact", { input });
    },
    event: async ({ event }) => {
      if (event.type !== "session.idle") return;
      const parent = await parentOf(event.properties.sessionID);
      const { hand_over: text } = await ask("stop", { event, parent });
      if (!text) return;
      const parts = [{ type: "text", synthetic: true, text }];
      client.session.prompt({ path: { id: event.properties.sessionID }, body: { parts } }).catch(() => {});
    },
  };
};
