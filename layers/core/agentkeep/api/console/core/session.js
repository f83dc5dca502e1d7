// Who is signed in, and what their role may do. The service enforces roles; this only decides what is offered.

import { get, token } from "./api.js";
import { change, forgetEverything } from "./state.js";

const REFUSED = "That token is unknown, expired or revoked. Sign in with a current one.";
const MALFORMED = "That is not a token: it holds characters that no token has. Copy it again.";

export const session = { identity: null, checking: false, error: null };

/** Configuration, credentials, resolving, export and import. */
export const isOwner = () => ["admin", "user"].includes(session.identity.role);

/** Saving, syncing, the workspace's content and conversations. */
export const mayWork = () => session.identity.role !== "viewer";

export async function signIn(given) {
  if (!/^[ -~]+$/.test(given)) return signOut(MALFORMED);
  token.set(given);
  forgetEverything();
  change(session, { identity: null, checking: true, error: null });
  try {
    change(session, { identity: await get("api/whoami"), checking: false });
  } catch (error) {
    if (error.status !== 401) change(session, { checking: false, error });
  }
}

export function signOut(reason) {
  token.clear();
  forgetEverything();
  change(session, { identity: null, checking: false, error: reason ? new Error(reason) : null });
}

addEventListener("tokenrefused", () => token.get() && signOut(REFUSED));
