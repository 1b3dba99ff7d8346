// One connection to `kubeling ui` for all the tabs of a browser, which allows itself only six to a server.
// This runs as a shared worker. It keeps the state, so that a tab which opens later starts from it.
const TIMELINE_LENGTH = 200;
const RETRY_MILLISECONDS = 1000;
const SILENCE_MILLISECONDS = 7000;
const tabs = new Set();
let state = { items: {}, timeline: [] };
let lost = "Connecting";
let source, timer;

const tell = (message) => tabs.forEach((tab) => tab.postMessage(message));

function connect() {
  let fresh = true;
  source = new EventSource("updates");
  source.onmessage = ({ data }) => {
    const update = JSON.parse(data);
    if (fresh) state = { items: {}, timeline: [] };
    for (const [key, item] of Object.entries(update.items)) {
      if (item) state.items[key] = item;
      else delete state.items[key];
    }
    state.timeline = [...state.timeline, ...update.timeline].slice(-TIMELINE_LENGTH);
    if (fresh || lost || Object.keys(update.items).length || update.timeline.length) tell({ ...update, fresh, lost: "" });
    fresh = false;
    lost = "";
    expectNews();
  };
  source.onerror = () => {
    const refused = source.readyState === EventSource.CLOSED;
    giveUp(refused ? "Disconnected: if kubeling ui was restarted, open its new link" : "Reconnecting");
  };
  expectNews();
}

function expectNews() {
  clearTimeout(timer);
  timer = setTimeout(() => giveUp("Reconnecting"), SILENCE_MILLISECONDS);
}

function giveUp(reason) {
  source.close();
  lost = reason;
  tell({ items: {}, timeline: [], lost });
  clearTimeout(timer);
  timer = setTimeout(connect, RETRY_MILLISECONDS);
}

onconnect = ({ ports: [tab] }) => {
  tab.onmessage = ({ data: listening }) => {
    if (!listening) return tabs.delete(tab);
    tabs.add(tab);
    tab.postMessage({ ...state, fresh: true, lost });
  };
};
connect();
