// The keyboard, and the guard against deciding by accident. See docs/reference/console.md.
//
// Streamlit's own shortcuts repeat while a key is held, and can fire without the text just typed.
// These press the real button, which delivers its form.

const keyed = (...roles) => `:is(${roles.map((role) => `[class*="st-key-${role}"]`)})`;
const button = (...roles) => `${keyed(...roles)} button:not(:disabled)`;
const one = (selector) => document.querySelector(selector);

const FORM = '[data-testid="stForm"]';
const FIELD = ":is(textarea, select, [contenteditable], input:not([type=checkbox], [type=radio]))";
const WORDS = keyed("field-answer", "reason-", "why-"); // it is there before its field has loaded
const WORDS_FIELD = `${WORDS} ${FIELD}`;
const NAME_FIELD = `${keyed("typed-name")} ${FIELD}`;
const MENU = "[role=listbox], [role=menu], [role=dialog], [data-testid=stPopoverBody]";
const MENU_BUTTON = "[data-testid=stPopoverButton]:not([aria-expanded=true])";
const BACK = button("back--");
const DECIDES = button("approve--", "send-", "save--", "value-");
const OPENS = button("edit--", "reject--", "respond--", "state--", "one-", "bulk-");
const PRESSES = {
  a: "approve--", e: "edit--", r: "reject--", m: "respond--", s: "state--",
  A: "bulk-approve", R: "bulk-reject", n: "next-", o: "reopen-", d: "dismiss-", "?": "shortcuts",
};
const STEPS = { j: 1, k: -1, ArrowDown: 1, ArrowUp: -1 };
const QUICK_MS = 300; // two letters this close together are typing
const ALONE_MS = 800; // style.css fills the button in the same time

let hints = {};
let typing = false; // until Esc or a click
let opening = null; // what a click or a key is about to open, and the text typed ahead for it
let wanted = null; // the key of the row or the link that was chosen, until its review is there
let chosen = null; // the id of the one review that a key may decide
let offered = null; // the id of the review on which the last key was an A that could not decide
let released = null; // the id of the review whose answer box was left with Esc
let countdown = null;
let previous = { key: "", at: -Infinity };
let swallowed = false;

// Reviews are known by their ids as they stand in a class name.
const idIn = (element) => element?.className.match(/--([\da-f-]{36}-[\da-f]{16})\b/)?.[1] ?? null;
const reviewOf = (element) => idIn(element.closest(FORM)?.querySelector(keyed("keep--")));
const openReview = () => idIn(one(keyed("keep--")));
// A breakpoint's key is its thread's id, with which its own begins.
const names = (key, id) => Boolean(key && id?.startsWith(key.toLowerCase().replace(".", "-")));
const linkedReview = (address) => new URL(address).searchParams.get("review");

function stop(event) {
  event.preventDefault();
  event.stopImmediatePropagation();
  swallowed = true;
}

function hint(name) {
  const line = one(".key-hint") ?? document.body.appendChild(document.createElement("div"));
  Object.assign(line, { className: "key-hint", role: "status" });
  if (line.textContent !== (hints[name] ?? "")) line.textContent = hints[name] ?? "";
}

function choose(id, key = null) {
  [chosen, wanted] = [id, key];
  onPageChange();
}

function onPageChange() {
  const id = openReview();
  if (names(wanted, id)) [chosen, wanted] = [id, null];
  if (id && id !== chosen) chosen = null;
  if (id !== released) released = null;
  one(FORM)?.toggleAttribute("data-chosen", Boolean(id) && id === chosen);
  one(FORM)?.toggleAttribute("data-released", Boolean(released));
  const awaited = opening;
  // A new field gets its value a moment later.
  if (awaited?.field()) setTimeout(() => opening === awaited && awaited.field() && enter(awaited.field(), awaited.text), 50);
}

// Fields and menus.

function enter(field, text = "") {
  opening = released = null;
  const entered = document.activeElement === field; // the person was quicker, and placed the caret
  field.focus();
  if (field.matches(NAME_FIELD)) field.select();
  else if (!entered && field.selectionStart !== null) field.selectionStart = field.value.length;
  if (text) document.execCommand("insertText", false, text);
  field.scrollIntoView({ block: "center" });
  hint(null);
}

function expectField(opener) {
  const card = opener.closest(keyed("card"));
  const within = opener.matches(MENU_BUTTON) ? NAME_FIELD : `${FORM} ${FIELD}`;
  const fields = () => [...(card ?? document).querySelectorAll(within)];
  const old = new Set(fields());
  opening = { text: "", field: () => fields().find((each) => !old.has(each)) };
}

// Whether a menu, a confirmation or a field is open, or is about to be.
const isBusy = () => opening || one(`${MENU}, ${BACK}`) || (!released && one(`${WORDS}, ${FORM} ${FIELD}`));

// A form's text reaches the server only with a button. Leaving the form presses a hidden one.
function keep() {
  const form = one(FORM);
  if (!form?.typedIn) return;
  form.typedIn = false;
  form.querySelector(button("keep--"))?.click();
}

function onInput(event) {
  if (!event.target.matches(FIELD)) return;
  typing = true;
  const form = event.target.closest(FORM);
  if (form) form.typedIn = true;
}

// Deciding by key.

// The style sheet keeps the pointer off a deciding button for its first half second.
const isArmed = (target) => getComputedStyle(target).pointerEvents !== "none";

function isInView(target) {
  const { top, bottom } = target.getBoundingClientRect();
  const form = target.closest(FORM)?.getBoundingClientRect();
  // The buttons stick to the window's edge, where they come into view before what they decide.
  const begun = !form || form.top < innerHeight / 2 || form.bottom <= innerHeight;
  return begun && top > 50 && bottom <= innerHeight;
}

// The name of the hint that says why a key may not press this deciding button, if any.
function obstacle(target) {
  const id = reviewOf(target);
  const row = one("ul.rows li:has([aria-current])");
  if (id && one(keyed("queue-head")) && !names(row?.dataset.key, id)) return "unlisted";
  if (!target.isConnected || !isArmed(target) || one(`${MENU}, .cover`)) return "early";
  return !isInView(target) || id !== (id && chosen) ? "again" : null;
}

// A review that was not chosen, or is out of sight, is only chosen and brought into view.
function mayDecide(target) {
  const why = obstacle(target);
  if (why === "again") {
    choose(reviewOf(target));
    bringIntoView(target);
  }
  hint(why);
  return !why;
}

function bringIntoView(target) {
  if (!isInView(target)) (target.closest(FORM) ?? target).scrollIntoView({ block: "center" });
}

// No letter chooses a review, or "Aaron" would approve it. Ctrl+Enter must follow.
function approveByLetter(target) {
  if (reviewOf(target) === chosen || obstacle(target) !== "again") return decideUnlessTyping(target);
  offered = reviewOf(target);
  bringIntoView(target);
  hint("confirm");
}

// A single key may be the start of a sentence, so it counts only if no other follows.
function decideUnlessTyping(target) {
  if (!mayDecide(target)) return;
  const id = reviewOf(target);
  const timer = setTimeout(() => {
    cancelCountdown();
    if (reviewOf(target) === id && !obstacle(target)) target.click();
  }, ALONE_MS);
  countdown = { target, timer };
  target.toggleAttribute("data-countdown", true);
  hint("countdown");
}

function cancelCountdown() {
  if (!countdown) return false;
  clearTimeout(countdown.timer);
  countdown.target.removeAttribute("data-countdown");
  countdown = null;
  hint(null);
  return true;
}

function onSendKey(event, field, confirms) {
  stop(event);
  if (event.repeat) return;
  if (typing && !field) return hint("typing");
  if (confirms) choose(openReview());
  const main = one(confirms ? button("approve--") : button("send-", "check--"));
  if (!main) return one(button("start-task")) ? sendTask(field) : hint(opening && "early");
  if (!main.matches(DECIDES)) choose(reviewOf(main));
  else if (!mayDecide(main)) return;
  [typing, opening] = [false, null];
  field?.blur(); // a number is taken in only then
  const id = reviewOf(main);
  setTimeout(() => main.isConnected && reviewOf(main) === id && main.click(), 30);
}

function sendTask(field) {
  field?.blur();
  setTimeout(() => one(button("start-task"))?.click(), 30);
}

// The other keys.

function onEscape(event, field, counted) {
  const leaves = typing || counted;
  [typing, opening] = [false, null];
  hint(null);
  if (one(MENU)) return;
  stop(event); // or it would empty a search box
  released = openReview();
  onPageChange();
  if (field) field.blur();
  else if (!leaves && !event.repeat) one(BACK)?.click();
}

function onText(event) {
  typing = true;
  const text = event.key.length === 1 ? event.key : "";
  const beside = one(WORDS) && !one(MENU) && !released;
  const field = one(NAME_FIELD) ?? (beside && one(WORDS_FIELD));
  if (beside && !field) opening ??= { text: "", field: () => one(WORDS_FIELD) };
  if (field && !opening && event.key !== "Enter") return enter(field); // which takes this key
  stop(event);
  if (opening) opening.text = event.key === "Backspace" ? opening.text.slice(0, -1) : opening.text + text;
  hint("typing");
}

function step(key) {
  keep();
  released = null;
  choose(null);
  const link = one("ul.rows")?.step(STEPS[key]);
  // A letter may have been meant as text.
  if (link && key.length > 1 && one(keyed("queue-head"))) choose(null, link);
}

// What a letter does here, if it is a shortcut.
function shortcut(event) {
  // By Shift and not by the letter's case, which Caps Lock changes.
  const key = event.shiftKey ? event.key.toUpperCase() : event.key.toLowerCase();
  const target = PRESSES[key] && one(button(PRESSES[key]));
  const tick = key === "x" && one("ul.rows li:has([aria-current]) input");
  const field = one({ "/": `${keyed("search")} input`, m: WORDS_FIELD }[key] ?? ":not(*)");
  if (STEPS[key] && one("ul.rows")) return () => step(key);
  if (target?.matches(DECIDES)) return () => approveByLetter(target);
  if (target?.matches(`${OPENS}, ${MENU_BUTTON}`)) return () => target.click();
  if (target || tick) return () => (choose(null), (target || tick).click()); // as "data" begins
  return field && (() => enter(field));
}

function onLetter(event, before, counted) {
  const moves = "jkx".includes(event.key) && "jkx".includes(before.key);
  const quick = event.repeat || event.timeStamp - before.at < QUICK_MS;
  const act = !typing && !counted && !isBusy() && (moves || !quick) && shortcut(event);
  if (!act) return onText(event);
  stop(event);
  hint(null);
  act();
}

// Space and Enter press what has the focus, and Space alone scrolls.
function onPressKey(event, before, counted) {
  const target = event.target.closest?.("button, a, summary, input, [role=tab], [role=menuitem]");
  const decides = target?.matches(DECIDES);
  if (target && !decides && before.key === "Tab") return;
  if (typing || counted || opening?.text || /^\S$/.test(before.key)) return onText(event);
  if (target && (decides || event.repeat)) stop(event);
  if (decides && !event.repeat) decideUnlessTyping(target);
}

function onKey(event) {
  swallowed = false;
  const counted = cancelCountdown();
  const { key = "" } = event; // a browser's autofill gives none
  const field = event.target.closest?.(FIELD);
  const control = (event.ctrlKey || event.metaKey) && !event.altKey;
  if (["Shift", "Control", "Meta", "Alt", "CapsLock"].includes(key)) return void (typing ||= counted);
  const [before, confirms] = [previous, offered && offered === openReview()];
  offered = null;
  previous = { key, at: key.length === 1 && !control ? event.timeStamp : -Infinity };
  if (event.isComposing || event.keyCode === 229) return field ? void (typing = true) : onText(event);
  if (key === "Escape") return onEscape(event, field, counted);
  if (key === "Enter" && control && (!field || field.closest(FORM))) return onSendKey(event, field, confirms);
  if (field) return void (typing ||= key.length === 1 && !control);
  if (key === " " || key === "Enter") return onPressKey(event, before, counted);
  if (control || event.altKey) return;
  if (key.length === 1) return onLetter(event, before, counted);
  if (["Backspace", "Delete", "Dead"].includes(key)) return onText(event);
  if (STEPS[key] && !typing && !opening && !one(`${MENU}, ${BACK}`) && one(keyed("queue-head"))) {
    stop(event);
    hint(null);
    step(key);
  }
}

// The pointer.

function onPointerDown({ target }) {
  offered = null;
  cancelCountdown();
  if (!one(FORM)?.contains(target) && !target.closest("[role=listbox]")) keep();
}

function onClick(event) {
  const target = event.target.closest?.("button");
  if (target?.matches(DECIDES) && (event.detail > 1 || !isArmed(target))) return stop(event);
  if (event.isTrusted) {
    onPointerDown(event);
    [typing, opening, previous] = [false, null, { key: "", at: -Infinity }];
    hint(null);
    const row = event.target.closest("ul.rows a");
    const control = event.target.closest(`${FORM} :is(button, ${FIELD})`);
    if (row) choose(null, event.ctrlKey || event.metaKey ? null : linkedReview(row.href));
    else if (control) choose(reviewOf(control));
    else wanted = null;
  } else if (!target?.matches(button("keep--")) && !one(FORM)?.contains(event.target)) keep();
  if (target?.matches(`${OPENS}, ${MENU_BUTTON}`)) expectField(target);
}

export default function ({ data, parentElement }) {
  const page = getComputedStyle(parentElement).getPropertyValue("--st-background-color");
  document.documentElement.style.setProperty("--page", page);
  const given = JSON.parse(data);
  for (const [name, value] of Object.entries(given.cookies)) {
    document.cookie = `signoff_${name}=${encodeURIComponent(value)};path=/;max-age=31536000;samesite=strict`;
  }
  // This file may be loaded again, and only the first copy listens.
  if (!window.signoffKeys) listen();
  window.signoffKeys.setHints(given.hints);
}

function listen() {
  window.signoffKeys = { setHints: (words) => (hints = words) };
  // Not after a reload: the page puts whatever it has opened into the address.
  const [arrival] = performance.getEntriesByType("navigation");
  choose(null, arrival?.type === "navigate" ? linkedReview(arrival.name) : null);
  new MutationObserver(onPageChange).observe(document.body, { childList: true, subtree: true });
  const listeners = {
    click: onClick,
    keydown: onKey,
    keyup: (event) => swallowed && event.key === " " && event.preventDefault(), // or Firefox clicks
    input: onInput,
    pointerdown: onPointerDown,
    popstate: keep,
  };
  for (const [type, listener] of Object.entries(listeners)) addEventListener(type, listener, true);
  addEventListener("blur", cancelCountdown); // the next key would go to another window
}
