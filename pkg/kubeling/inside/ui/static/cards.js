// What all the cards of the map have in common.
import { describeChip } from "./chips.js";
import { element, objectButton, setText } from "./dom.js";

export const MOST_NAMED_PODS = 16;
const TONES = { Ready: "good", Succeeded: "done", Terminating: "going" };
for (const state of ["Pending", "ContainerCreating", "PodInitializing"]) TONES[state] = "waiting";

export function card(title, ...rest) {
  const [badge, facts] = [element("span", "badge"), element("p", "quiet")];
  const made = element("section", "card", element("div", "row", element("h3", "", title), badge), facts, ...rest);
  return Object.assign(made, { badge, facts });
}

export function setBadge({ badge }, text, tone) {
  setText(badge, text);
  badge.dataset.tone = tone;
}

export const setFacts = (card, facts) => setText(card.facts, facts.filter(Boolean).join(" · "));

export const podChip = (pod) => objectButton(pod, "chip");

export function describePod(chip, pod, more = "") {
  describeChip(chip, TONES[pod.state] ?? "bad", `${pod.namespace}/${pod.name}: ${pod.state}${more}`);
}
