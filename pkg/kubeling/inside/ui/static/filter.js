// What the filter box means. Every word must match, whatever its letter case.
const lower = (text) => (text ?? "").toLowerCase();
const labelsOf = (item) => Object.entries(item.labels ?? {}).map(([key, value]) => lower(`${key}=${value}`));
// A state matches from its beginning, so that "ready" does not find NotReady.
const hasState = (item, word) => [item.state, item.phase].some((state) => state && lower(state).startsWith(word));

const FIELDS = new Map([
  ["node", (item, word) => lower(item.node) === word],
  ["state", hasState],
  ["status", hasState],
  ["ns", (item, word) => lower(item.namespace) === word],
  ["namespace", (item, word) => lower(item.namespace) === word],
  ["kind", (item, word) => item.kind.startsWith(word)],
  ["label", (item, word) => labelsOf(item).some((label) => label === word || label.startsWith(`${word}=`))],
]);

function testOf(word) {
  const [, name, sign, value] = word.match(/^([^:=!]+)(:|!=|==?)(.*)$/) ?? [];
  if (!sign) {
    return (item) =>
      lower(`${item.namespace}/${item.name}`).includes(word) ||
      lower(item.node).includes(word) ||
      hasState(item, word) ||
      labelsOf(item).some((label) => label.split("=").includes(word));
  }
  const holds = (item) => labelsOf(item).includes(`${name}=${value}`) || Boolean(FIELDS.get(name)?.(item, value));
  return sign === "!=" ? (item) => !holds(item) : holds;
}

// Returns a function that says whether an item matches. Its `active` says whether any could fail to.
export function matcherOf(text) {
  const tests = lower(text).split(/[\s,]+/).filter(Boolean).map(testOf);
  return Object.assign((item) => tests.every((test) => test(item)), { active: tests.length > 0 });
}
