// Keeps the status page current. The agent renders all of it: this fetches the page again and patches the old one,
// so that selection, focus and scroll stay. It also counts ages up, and says when the agent has gone.

const ANSWER_PATIENCE_MS = 10_000;
const TYPING_PAUSE_MS = 150;
const COPIED_NOTICE_MS = 2_000;
/** The ids of the elements that an update patches. The script owns the rest of the header. */
const PATCHED = ["home", "cluster", "age", "figures", "terms"];
const STATES = { live: "Live", paused: "Paused", held: "Held for your selection", gone: "No answer" };
/** @type {[number, string][]} */
const UNITS = [[86_400, "d"], [3_600, "h"], [60, "m"], [1, "s"]];

/** The agent's clock less the browser's, so that ages are right on a machine whose clock is wrong. */
let clockOffset = Number(document.body.dataset.now) - Date.now();
let request = new AbortController();
/** @type {ReturnType<typeof setTimeout> | undefined} */
let nextUpdate;

/** @param {string} id */
function element(id) {
  return /** @type {HTMLElement} */ (document.getElementById(id));
}

// Ages

/**
 * The two largest units, as the agent writes a span.
 * @param {number} seconds
 */
function span(seconds) {
  const largest = UNITS.findIndex(([unit]) => seconds >= unit);
  if (largest < 0) return "0s";
  const [[unit, name], next] = UNITS.slice(largest);
  const rest = next ? Math.floor((seconds % unit) / next[0]) : 0;
  return `${Math.floor(seconds / unit)}${name}${rest ? ` ${rest}${next[1]}` : ""}`;
}

/** @param {Document} page */
function showAges(page) {
  for (const time of page.querySelectorAll("time")) {
    const seconds = Math.trunc((Date.now() + clockOffset - Number(time.dataset.at)) / 1000);
    const age = seconds < 0 ? `in ${span(-seconds)}` : `${span(seconds)} ago`;
    if (time.firstChild && time.textContent !== age) time.firstChild.nodeValue = age;
  }
}

// Patching

/**
 * A node's children, each under a key that finds it again in a newer page: its id, or its place among its kind.
 * @param {Node} parent
 */
function childrenByKey(parent) {
  /** @type {Map<string, ChildNode>} */
  const children = new Map();
  /** @type {Map<string, number>} */
  const counts = new Map();
  for (const child of parent.childNodes) {
    const kind = `${child.nodeName}#${child instanceof Element ? child.id : ""}`;
    const count = counts.get(kind) ?? 0;
    counts.set(kind, count + 1);
    children.set(`${kind} ${count}`, child);
  }
  return children;
}

/**
 * Moving such a node would take the focus, the selection or an open explanation from the reader.
 * @param {Node} node
 */
function isInUse(node) {
  const selection = getSelection();
  return [document.activeElement, selection?.anchorNode, selection?.focusNode].some((used) => node.contains(used ?? null));
}

/**
 * Makes `old` look like `fresh`, and keeps every node that both have.
 * @param {Node} old
 * @param {Node} fresh
 */
function patch(old, fresh) {
  if (old.isEqualNode(fresh)) return;
  if (!(old instanceof Element && fresh instanceof Element)) {
    old.nodeValue = fresh.nodeValue;
    return;
  }
  for (const name of old.getAttributeNames()) {
    if (!fresh.hasAttribute(name)) old.removeAttribute(name);
  }
  for (const { name, value } of fresh.attributes) {
    if (old.getAttribute(name) !== value) old.setAttribute(name, value);
  }

  const had = childrenByKey(old);
  const wanted = childrenByKey(fresh);
  for (const [key, child] of had) {
    const isOpen = child instanceof HTMLElement && child.popover && child.checkVisibility();
    if (!wanted.has(key) && !isOpen) child.remove();
  }
  let next = old.firstChild;
  for (const [key, freshChild] of wanted) {
    const child = had.get(key) ?? freshChild;
    if (child !== freshChild) patch(child, freshChild);
    // A node in use stays where it is, and those before it are moved behind it when their turn comes.
    const liesAhead = had.has(key) && next && next.compareDocumentPosition(child) & Node.DOCUMENT_POSITION_FOLLOWING;
    if (child === next || (liesAhead && isInUse(child))) next = child.nextSibling;
    else old.insertBefore(child, next);
  }
}

/**
 * The node of `fresh` that `node` would be patched to look like.
 * @param {Node} node
 * @param {Document} fresh
 * @returns {Node | undefined}
 */
function counterpart(node, fresh) {
  if (node === document.body || !node.parentNode) return fresh.body;
  const parent = counterpart(node.parentNode, fresh);
  const [key] = [...childrenByKey(node.parentNode)].find(([, child]) => child === node) ?? [""];
  return parent && childrenByKey(parent).get(key);
}

/** @param {Document} fresh */
function wouldChangeSelection(fresh) {
  const selection = getSelection();
  if (!selection || selection.isCollapsed) return false;
  const range = selection.getRangeAt(0);
  const texts = document.createTreeWalker(element("figures"), NodeFilter.SHOW_TEXT);
  while (texts.nextNode()) {
    const text = texts.currentNode;
    const isSelected = range.intersectsNode(text) && text.nodeValue?.trim();
    if (isSelected && counterpart(text, fresh)?.nodeValue !== text.nodeValue) return true;
  }
  return false;
}

/** @param {Document} fresh */
function show(fresh) {
  // Cards change places as their topics' waste does. The one that is being read stays where it is on the screen.
  const read = scrollY > 0 ? document.elementFromPoint(innerWidth / 2, innerHeight / 2)?.closest(".finding, .card") : null;
  const top = read?.getBoundingClientRect().top ?? 0;
  const sideways = new Map([...document.querySelectorAll(".scrolls")].map((table) => [table, table.scrollLeft]));

  document.title = fresh.title;
  document.body.dataset.updateSeconds = fresh.body.dataset.updateSeconds;
  for (const id of PATCHED) patch(element(id), fresh.getElementById(id) ?? element(id));

  for (const [table, left] of sideways) {
    if (table.scrollLeft !== left) table.scrollLeft = left;
  }
  const shift = read?.isConnected ? read.getBoundingClientRect().top - top : 0;
  if (Math.abs(shift) >= 1) scrollBy(0, shift);
}

// Updating

function isPaused() {
  return new URLSearchParams(location.search).get("refresh") === "off";
}

/**
 * @param {string} address
 * @param {boolean} paused
 */
function withPause(address, paused) {
  const url = new URL(address, location.href);
  if (paused) url.searchParams.set("refresh", "off");
  else url.searchParams.delete("refresh");
  return url.href;
}

/**
 * Says how the figures are kept, and plans the next update.
 * @param {"held" | "gone"} [trouble]
 */
function settle(trouble) {
  const state = trouble ?? (isPaused() ? "paused" : "live");
  if (element("state").dataset.state !== state) element("state").textContent = STATES[state];
  element("state").dataset.state = state;
  element("gone").hidden = state !== "gone";
  element("pause").textContent = isPaused() ? "Resume" : "Pause";
  element("pause").setAttribute("href", withPause(location.href, !isPaused()));
  clearTimeout(nextUpdate);
  if (!isPaused()) nextUpdate = setTimeout(update, Number(document.body.dataset.updateSeconds) * 1000);
}

/**
 * Gives nothing if the agent does not answer, or if a later request has replaced this one.
 * @param {string} address
 */
async function fetchPage(address) {
  clearTimeout(nextUpdate);
  request.abort();
  const { signal } = (request = new AbortController());
  const html = await fetch(address, { signal: AbortSignal.any([signal, AbortSignal.timeout(ANSWER_PATIENCE_MS)]) })
    .then((response) => response.text())
    .catch(() => "");
  if (signal.aborted) return undefined;
  const fresh = new DOMParser().parseFromString(html, "text/html");
  // A proxy's error page or login form is no answer either.
  if (!fresh.getElementById("figures")) {
    settle("gone");
    return undefined;
  }
  clockOffset = Number(fresh.body.dataset.now) - Date.now();
  [document, fresh].forEach(showAges);
  return fresh;
}

async function update() {
  const fresh = await fetchPage(location.href);
  if (!fresh) return;
  if (wouldChangeSelection(fresh)) return settle("held");
  show(fresh);
  settle();
}

function togglePause() {
  request.abort();
  history.replaceState(history.state, "", withPause(location.href, !isPaused()));
  settle(element("gone").hidden ? undefined : "gone");
  if (!isPaused()) update();
}

// Moving about. A link is fetched too, since the browser's own error page would take the last figures away.

/** The filters keep what was typed through an update, so a move to another view has to put the URL's values back. */
function resetFilters() {
  document.querySelector("form")?.reset();
}

/** @param {HTMLAnchorElement} link */
async function follow(link) {
  const address = withPause(link.href, isPaused());
  const keepsPlace = link.closest("thead");
  const fresh = await fetchPage(address);
  if (!fresh) return;
  history.replaceState({ scrollY }, "");
  history.pushState(null, "", address);
  show(fresh);
  resetFilters();
  settle();
  if (keepsPlace) return;
  document.querySelector("h1")?.focus({ preventScroll: true });
  scrollTo(0, 0);
}

async function goBack() {
  const fresh = await fetchPage(location.href);
  if (!fresh) return;
  show(fresh);
  resetFilters();
  settle();
  scrollTo(0, history.state?.scrollY ?? 0);
}

/** @param {HTMLFormElement} form */
function applyFilters(form) {
  const given = [...new FormData(form)].map(([name, value]) => [name, String(value)]).filter(([, value]) => value);
  history.replaceState(null, "", withPause(`?${new URLSearchParams(given)}`, isPaused()));
  request.abort();
  clearTimeout(nextUpdate);
  nextUpdate = setTimeout(update, TYPING_PAUSE_MS);
}

// Copying

/** @param {HTMLElement} button */
async function copy(button) {
  const command = /** @type {Element} */ (button.previousElementSibling);
  let outcome = "Copied";
  try {
    await navigator.clipboard.writeText(command.textContent ?? "");
  } catch {
    // Over plain HTTP there is no clipboard API, except on localhost.
    getSelection()?.selectAllChildren(command);
    if (!document.execCommand("copy")) outcome = "Selected";
  }
  button.textContent = outcome;
  setTimeout(() => (button.textContent = "Copy"), COPIED_NOTICE_MS);
}

document.addEventListener("click", (event) => {
  const target = event.target instanceof Element ? event.target.closest("a, .copy") : null;
  if (target instanceof HTMLButtonElement) return void copy(target);
  const wantsNewTab = event.ctrlKey || event.metaKey || event.shiftKey || event.altKey;
  if (!(target instanceof HTMLAnchorElement) || target.pathname !== location.pathname || wantsNewTab) return;
  event.preventDefault();
  if (target.id === "pause") togglePause();
  else follow(target);
});
for (const kind of ["input", "submit"]) {
  document.addEventListener(kind, (event) => {
    const form = event.target instanceof Element && event.target.closest("form");
    event.preventDefault();
    if (form) applyFilters(form);
  });
}
// A browser slows the timers of a hidden tab.
document.addEventListener("visibilitychange", () => {
  showAges(document);
  if (!document.hidden && !isPaused()) update();
});
addEventListener("popstate", goBack);

document.documentElement.classList.add("scripted");
showAges(document);
setInterval(showAges, 1000, document);
settle();
