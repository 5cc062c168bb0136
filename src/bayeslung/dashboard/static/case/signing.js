// The dialog in which a report is signed and then offered for sending, and the list of what was signed.

import { h } from "../dom.js";
import { button, captionOf, caseName, joined, muted, patientDetails } from "../parts.js";
import { isHidden, state, update } from "../state.js";
import { openReport, send, sign } from "./exports.js";

export function signatures(open) {
  const signed = isHidden() ? [] : open.described.signatures;
  return signed.length > 0 && h("section", { id: "signatures" }, signed.map(([title], at) => h("div", { class: "bar unwrapped" },
    h("span", { class: "grow" }, title),
    button(`signed-${at}`, "Open", () => openReport(open, at)))));
}

export function signingDialog(open) {
  const { signing } = open;
  const close = () => update(open, { signing: null });
  const drawn = (dialog) => dialog.open || !open.signing || dialog.showModal();
  const { described } = signing;
  return h("dialog", { id: "signing", drawn, oncancel: close, onclose: close, "aria-labelledby": "signing-title" },
    h("h2", { id: "signing-title" }, signing.stage === "signed" ? "Signed" : described.signatures.length ? "Sign an addendum" : "Sign the report"),
    h("p", {}, h("strong", {}, caseName(described)), " ", joined(patientDetails(described), captionOf(described).date)),
    signing.stage === "signed" ? offer(open, close) : form(open, close));
}

function offer(open, close) {
  return h("div", { class: "bar" },
    h("span", { class: "grow" }, "Send the verified report to the PACS?"),
    button("send-later", "Not now", close),
    button("send-signed", "Send to PACS", () => send(open), { class: "primary", once: true }));
}

function form(open, close) {
  const { signing } = open;
  const typed = (name) => ({ id: `signing-${name}`, value: signing[name], oninput: ({ target }) => update(signing, { [name]: target.value }) });
  function onsubmit(event) {
    event.preventDefault();
    sign(open);
  }
  return h("form", { onsubmit },
    h("p", { class: "impression", tabindex: -1 }, signing.described.words.text.impression),
    !state.session.user && h("label", {}, "Your name", h("input", { ...typed("name"), required: true, maxlength: 64, placeholder: "Family name, given name" })),
    h("label", {}, "Your comment, which is printed in the report", h("textarea", { ...typed("comment"), rows: 2, maxlength: 2000 })),
    muted("A signature cannot be taken back. Whatever you change later becomes an addendum."),
    h("p", { class: "flag", role: "alert" }, signing.problem),
    h("div", { class: "bar" },
      h("span", { class: "grow" }),
      button("signing-cancel", "Cancel", close),
      h("button", { id: "signing-sign", class: "primary", disabled: signing.stage === "signing" }, state.session.user ? `Sign as ${state.session.user}` : "Sign")));
}
