import { h } from "../core/dom.js";
import { session, signIn } from "../core/session.js";
import { Button, Field, Form } from "../ui/controls.js";
import { Failure } from "../ui/feedback.js";

export function SignInPage() {
  const form = Form(
    (fields) => signIn(fields.token.trim()),
    h("div", h("h1", "Open the console"), h("p.hint", "See which agents are healthy, and fix the others.")),
    Field("Token", "token", { type: "password", required: true, hint: "It is kept in this browser tab only." }),
    Failure("You are not signed in", session.error),
    Button("Sign in", null, { kind: "primary", busy: session.checking }),
  );
  const help = h(
    "p.hint",
    ["On your own machine, open the link that ", h("code", "agentkeep serve"), " prints. "],
    ["Otherwise ask an admin to run ", h("code", "agentkeep token create"), "."],
  );
  return h("main.sign-in", { tabindex: -1 }, h("span.brand", "agentkeep"), h("div.card", h("div.body", form)), help);
}
