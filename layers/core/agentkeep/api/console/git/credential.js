// The access token with which the service reaches an agent's repository.

import { agentPath, send } from "../core/api.js";
import { Button, Field } from "../ui/controls.js";
import { ask } from "../ui/dialog.js";
import { toast } from "../ui/feedback.js";

/** "new-password" keeps a password manager from filling in the console's own token, which would go to the git host. */
export const CredentialField = (props) =>
  Field("Access token for the git host", "pat", { type: "password", autocomplete: "new-password", ...props });

/** A credential is only ever sent to the host that it was stored for. `owner/name` stands for GitHub. */
export function storeCredential(agentName, repository, pat) {
  const host = /^https?:\/\//.test(repository) ? new URL(repository).host : undefined;
  return send("PUT", `${agentPath(agentName)}/github-pat`, { pat: pat.trim(), host });
}

export function CredentialButton(agentName, repository) {
  const dialog = {
    title: "Set the access token",
    body: CredentialField({ required: true, hint: "It replaces this agent's own, for its memory and its sync alike." }),
    verb: "Save",
    async work({ pat }) {
      await storeCredential(agentName, repository, pat);
      toast("Saved. It is used from the next attempt on.");
    },
  };
  return Button("Set access token", () => ask(dialog), { key: "credential" });
}
