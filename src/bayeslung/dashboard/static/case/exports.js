// Results that leave the page. Each first waits until all that was typed is saved.

import { addressOf, call, save } from "../api.js";
import { isHidden, say, state, update } from "../state.js";
import { change, saved } from "./changes.js";
import { reportText } from "./results.js";
import { unreadCount } from "./showing.js";

export async function saveExport(open, name) {
  if (!(await saved(open))) return;
  save(await call(`cases/${open.id}/export/${name}`, { read: "blob" }), `${open.id.slice(0, 6)}-${name}`);
}

// The tab is opened at once, as a browser allows that only straight after a click. A report that was signed
// does not depend on what is typed now.
export async function openReport(open, signature) {
  const tab = window.open();
  if (!tab) return say("The browser did not open the report. Allow this page to open tabs.");
  const isCurrent = signature === undefined;
  try {
    if (isCurrent && !(await saved(open))) return tab.close();
    const query = isCurrent ? "" : `?signature=${signature}`;
    tab.location = addressOf(await call(`cases/${open.id}/report${query}`, { read: "blob" }));
  } catch (error) {
    tab.close();
    throw error;
  }
}

export async function copyReport(open) {
  if (!(await saved(open))) return;
  try {
    await navigator.clipboard.writeText(reportText(open.described));
    say("The report's text is copied.");
  } catch {
    state.unfolded.add("Findings and impression");
    say("The browser did not allow copying. Click the text under Findings and impression, and copy it.");
  }
}

export async function send(open) {
  if (!(await saved(open)) || !(await change(open, "POST", "/send"))) return;
  update(open, { signing: null });
  say("Sent to the PACS.");
}

// The dialog keeps the case as it was when it opened, and only that version can be signed.
export async function beginSigning(open) {
  if (isHidden()) return say("Show the identities first, so that you see whose report you sign.");
  if (!(await saved(open))) return;
  const unread = unreadCount(open);
  if (unread) return say(`Accept or dismiss each nodule first. ${unread} ${unread > 1 ? "are" : "is"} left.`);
  const name = sessionStorage.getItem("signer") ?? "";
  update(open, { signing: { described: open.described, name, comment: "", problem: "", stage: "asking" } });
}

export async function sign(open) {
  const { signing } = open;
  if (signing.stage !== "asking") return;
  signing.stage = "signing";
  const body = { comment: signing.comment, ...(!state.session.user && { name: signing.name }) };
  const onRefusal = ({ message }) => update(signing, { stage: "asking", problem: message, described: open.described });
  if (!(await change(open, "POST", "/sign", body, { version: signing.described.version, onRefusal }))) return;
  sessionStorage.setItem("signer", signing.name);
  if (open.described.can_send) return update(signing, { stage: "signed" });
  update(open, { signing: null });
  say("Signed.");
}
