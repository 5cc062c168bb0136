// Which view shows: the sign-in form, the worklist, or a case.

import { RETRY_MS, Refusal, pause } from "./api.js";
import { commitDrafts, settled, unsentChanges } from "./case/changes.js";
import { onCaseKey } from "./case/keys.js";
import { closeCase, openCase, refreshCase } from "./case/opening.js";
import { caseHeading, caseView } from "./case/view.js";
import { h, patch } from "./dom.js";
import { finishDeletions, refreshList } from "./list/listing.js";
import { isUploading } from "./list/uploads.js";
import { onListKey, worklistView } from "./list/view.js";
import { button } from "./parts.js";
import { loginView, signIn, signOut } from "./signin.js";
import { isHidden, onRedraw, say, state, update } from "./state.js";

async function route() {
  const address = new URLSearchParams(location.hash.slice(1));
  if (address.has("token")) {
    sessionStorage.setItem("token", address.get("token"));
    address.delete("token");
    history.replaceState(null, "", address.size ? `/#${address}` : "/");
    state.session = null;
  }
  closeCase();
  if (!state.session) return start();
  update(state, { view: address.has("case") ? "case" : "worklist" });
  if (state.view === "case") return openCase(address.get("case"));
  refreshList();
  await settled();
  refreshList();
}

async function start() {
  update(state, { view: "starting" });
  try {
    if (await signIn()) route();
    else update(state, { view: "login" });
  } catch (error) {
    say(error.message);
    await pause(RETRY_MS);
    start();
  }
}

function toggleHidden() {
  update(state, { wantsHidden: !state.wantsHidden });
  localStorage.setItem("hidden", state.wantsHidden ? "yes" : "no");
  Object.assign(state.list, { search: "", page: null });
  if (state.open) refreshCase(state.open);
  else refreshList();
}

function header() {
  const { session } = state;
  return h("header", {},
    h("a", { class: "brand", href: "#" }, "bayeslung"),
    h("span", { id: "where", class: "grow" }, state.open && caseHeading(state.open)),
    state.isOffline && h("strong", { id: "offline", class: "flag", role: "alert" }, "No connection to the server"),
    session && [
      button("hide", "Hide identities", toggleHidden, { pressed: isHidden(), disabled: session.hides_identities }),
      session.user && h("span", { id: "user" }, session.user),
      sessionStorage.getItem("token") && button("sign-out", "Sign out", leave),
    ]);
}

async function leave() {
  commitDrafts();
  await Promise.all([settled(), finishDeletions()]);
  signOut();
}

function page() {
  const { toast, view } = state;
  return h("div", { class: unsentChanges() > 0 && "busy" },
    header(),
    h("div", { id: "toast", role: "status", "aria-live": "polite" },
      toast && h("p", {}, toast.text, toast.action && button("toast-action", toast.action.title, toast.action.run))),
    view === "login" && loginView(route),
    view === "worklist" && worklistView(),
    view === "case" && state.open && caseView(state.open));
}

onRedraw(() => patch(document.getElementById("page"), page()));
addEventListener("hashchange", route);
addEventListener("signedout", () => {
  if (!state.session) return;
  state.session = null;
  closeCase();
  Object.assign(state.list, { search: "", page: null });
  update(state, { view: "login", uploads: [] });
});
addEventListener("keydown", (event) => {
  if (state.view === "worklist") onListKey(event);
  if (state.view === "case" && state.open) onCaseKey(event, state.open);
});
// One change outlives the page by itself. Those behind it, and an upload, do not.
addEventListener("beforeunload", (event) => {
  commitDrafts();
  if (isUploading() || unsentChanges() > 1) event.preventDefault();
});
addEventListener("pagehide", finishDeletions);
addEventListener("unhandledrejection", (event) => {
  if (!(event.reason instanceof Refusal)) return say("Something went wrong on this page. Reload it.");
  event.preventDefault();
  say(event.reason.message);
});
route();
