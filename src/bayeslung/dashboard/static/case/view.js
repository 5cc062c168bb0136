// One case: whose it is, the viewer, and the panel.

import { h } from "../dom.js";
import { STANDING, captionOf, caseName, fileNotesOf, joined, muted, patientDetails, studyDetails } from "../parts.js";
import { viewer } from "../viewer/view.js";
import { seriesField } from "./fields.js";
import { panel } from "./panel.js";
import { signatures, signingDialog } from "./signing.js";

export function caseHeading({ described }) {
  const details = described && joined(patientDetails(described), captionOf(described).date, studyDetails(described));
  return [
    h("a", { href: "#" }, "Worklist"),
    described && [
      " › ",
      h("strong", { dir: "auto" }, caseName(described)),
      h("span", { id: "standing", class: `standing ${described.reading}` }, described.reading !== "unread" && STANDING[described.reading]),
      h("span", { class: "whose", title: details }, details),
      described.status !== "failed" && h("span", { id: "message", class: "muted" }, described.message),
    ],
  ];
}

export function caseView(open) {
  const { described } = open;
  if (described?.assessment && open.scan) {
    return h("main", { id: "case", key: open.id }, viewer(open), panel(open), open.signing && signingDialog(open));
  }
  const hasFailed = described?.status === "failed";
  const waiting = described ? "The scan is being read…" : "Opening…";
  return h("main", { id: "absent" },
    h("p", { class: (hasFailed || open.problem) && "flag" }, open.problem || (hasFailed ? described.message : waiting)),
    described && fileNotesOf(described).map((note) => muted(note)),
    hasFailed && h("div", { class: "fields" }, seriesField(open)),
    described && signatures(open),
    h("a", { href: "#" }, "Back to the worklist"));
}
