// The bank: now, or as it stood after one review, with what that review changed.

import { armedSection } from "./armed.js";
import { addEntryControl, entryControls } from "./correcting.js";
import { h } from "../dom.js";
import { bankAfter, isRepinning, removedBy } from "./history.js";
import { reviewName } from "./review.js";
import { amendRoute } from "../route.js";
import { sourceLink } from "./advice.js";
import { badge, prose } from "../text.js";

// The rules name a topic by a hash, which tells a reader nothing.
const HASHED_TOPIC = / [0-9a-f]{6}$/;

export function bankPanel(view) {
  const { session, reviews, route } = view;
  const index = reviews.findIndex(({ key }) => key === route.at);
  const review = reviews[index];
  const before = review ? bankAfter(session.snapshot, reviews.slice(0, index)) : session.bank;
  const bank = review ? bankAfter(before, [review]) : before;
  const editable = view.editable && !review;
  const when = review ? `after the review ${reviewName(review)}` : "now";
  return h(
    "details.panel",
    { id: "bank", open: view.wide },
    h("summary", h("h2", "Bank"), h("span.faint", when)),
    reviews.length > 0 && slider(view, review ? index : reviews.length, when),
    route.at && !review && h("p.faint", "The log no longer has the review that this link names."),
    h(
      "section",
      { "aria-label": "Status" },
      h("h3", "Status", h("span.faint", "never sent to the agent")),
      bank.status
        ? h(
            "p.entry.said",
            { "data-change": bank.status !== before.status && "updated" },
            prose(bank.status),
          )
        : h("p.faint", "None."),
    ),
    [
      ["Knowledge", "knowledge"],
      ["Procedural", "procedural"],
    ].map(([title, kind]) => {
      const entries = changedEntries(before, review?.edits ?? [], kind);
      return h(
        "section",
        { "aria-label": title },
        h(
          "h3",
          title,
          h("span.faint", bank[kind].length),
          editable && addEntryControl(session, kind),
        ),
        entries.length
          ? h(
              "ul",
              entries.map((entry) => entryView(entry, view, editable)),
            )
          : h("p.faint", "None."),
      );
    }),
    !review && armedSection(view),
  );
}

/** One notch for each review, and a last one for the present. */
function slider({ reviews, route, link }, position, when) {
  return h(
    "div.slider",
    h("input", {
      type: "range",
      max: reviews.length,
      value: position,
      "aria-label": "The review after which the bank is shown",
      "aria-valuetext": when,
      oninput: ({ target }) => amendRoute({ at: reviews[target.value]?.key }),
    }),
    route.at ? h("a", link({ at: "", to: "bank" }), "Now") : h("span.faint", "Now"),
  );
}

/** The entries from before these edits and those that they saved, each with its `change`. */
function changedEntries(before, edits, kind) {
  const [repinned, others] = [
    edits.filter(isRepinning),
    edits.filter((edit) => !isRepinning(edit)),
  ];
  const gone = others.flatMap(removedBy);
  const saved = others.filter((edit) => edit.kind === kind).map((edit) => edit.entry);
  return [...before[kind], ...saved].map((entry) => ({
    ...(repinned.findLast((edit) => edit.entry.id === entry.id)?.entry ?? entry),
    change: gone.includes(entry.id) ? "removed" : saved.includes(entry) ? "added" : null,
  }));
}

function entryView(entry, view, editable) {
  const { id, content, topic, requirement, pinned, change } = entry;
  return h(
    "li.entry",
    { id: `entry-${id}`, "data-change": change },
    h("span.id", id),
    h("p.said", change === "removed" ? h("del", prose(content)) : prose(content)),
    h(
      "p.flags",
      sourceLink(entry, id, view),
      topic && !HASHED_TOPIC.test(topic) && h("span.topic", topic),
      requirement && badge("requirement"),
      pinned && badge("pinned"),
      change && badge(change),
      editable && entryControls(view.session, entry),
    ),
  );
}
