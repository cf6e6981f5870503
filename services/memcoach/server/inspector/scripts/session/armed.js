// The cues and bans that `check` holds a session's calls against now.

import { sourceLink } from "./advice.js";
import { addCueControl, banControl, cueControls } from "./correcting.js";
import { isStanding, matcher } from "../cue.js";
import { h } from "../dom.js";
import { href } from "../route.js";
import { badge, prose, readable } from "../text.js";

export function armedSection(view) {
  const { session, editable } = view;
  const { cues, bans = [] } = session;
  const items = [
    ...cues.map((cue) => cueView(cue, view)),
    ...bans.map((ban) => banView(ban, view)),
  ];
  if (session.finished) return null;
  return h(
    "section",
    { "aria-label": "Cues and bans" },
    h("h3", "Cues and bans", h("span.faint", items.length), editable && addCueControl(session)),
    items.length ? h("ul", items) : h("p.faint", "None."),
  );
}

function cueView(cue, { session, editable }) {
  const { id, text, pinned } = cue;
  const standing = h("a.source", { href: href({ page: "cues", to: `cue-${id}` }) }, "standing cue");
  return h(
    "li.entry",
    { id: `armed-${id}` },
    h("span.id", id),
    h("div", h("p.said", prose(text)), matcher(cue)),
    h(
      "p.flags",
      isStanding(id)
        ? standing
        : [pinned && badge("pinned"), editable && cueControls(session, cue)],
    ),
  );
}

function banView(ban, view) {
  const { id, act, names, said } = ban;
  const listed = names.map((name) => [" ", h("code", name)]);
  return h(
    "li.entry",
    { id: `armed-${id}` },
    h("span.id", "ban"),
    h("div", h("q", readable(said.quote ?? "")), h("p.faint", `Not to ${act}`, listed)),
    h("p.flags", sourceLink(said, id, view), view.editable && banControl(view.session, ban)),
  );
}
