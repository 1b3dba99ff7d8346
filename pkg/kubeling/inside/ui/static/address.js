// The filter and the open object are kept in the page's address, so that a reload or a new tab shows the same.
const wanted = new URLSearchParams(location.search);

export const recall = (name) => wanted.get(name) ?? "";

export function remember(values) {
  for (const [name, value] of Object.entries(values)) {
    if (value) wanted.set(name, value);
    else wanted.delete(name);
  }
  history.replaceState(null, "", wanted.size ? `?${wanted}` : location.pathname);
}
