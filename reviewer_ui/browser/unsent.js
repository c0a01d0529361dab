// Keeps what is typed in this tab's session storage, so that it outlasts a reload and a restart.
// A field that comes back gets its text back. Text whose field has gone is shown, to be copied.

const KEPT = ["field-", "reason-", "why-", "result-", "text-", "comment-", "message-", "task-"];
const FIELDS = `:is(${KEPT.map((kind) => `[class*="st-key-${kind}"]`)}) :is(textarea, input[type=text], input[type=number]):not([role=combobox], [readonly])`;
const THREAD = /[\da-f]{8}(-[\da-f]{4}){3}-[\da-f]{12}/;

let place = "";
let words = {};
const met = new WeakSet(); // the fields that have been offered their text
const typedIn = new WeakSet();
const seen = new Set(); // the keys whose fields have been on this page

const keyOf = (field) => field.closest('[class*="st-key-"]').className.match(/st-key-(\S+)/)[1];
const make = (tag, more) => Object.assign(document.createElement(tag), more);
const read = () => JSON.parse(sessionStorage.getItem(place) ?? "{}");

function change(edit) {
  const texts = read();
  edit(texts);
  sessionStorage.setItem(place, JSON.stringify(texts));
}

function store(field) {
  if ((read()[keyOf(field)] ?? "") === field.value) return;
  change((texts) => (field.value ? (texts[keyOf(field)] = field.value) : delete texts[keyOf(field)]));
}

// As if it were typed, or React would not notice.
function restore(field, text) {
  if (!field.isConnected || field.disabled || typedIn.has(field) || field.value === text) return;
  Object.getOwnPropertyDescriptor(field.constructor.prototype, "value").set.call(field, text);
  field.dispatchEvent(new Event("input", { bubbles: true }));
  if (document.activeElement !== field) field.dispatchEvent(new FocusEvent("focusout", { bubbles: true }));
  tellRestored();
}

function tellRestored() {
  if (document.querySelector(".restored")) return;
  const note = make("aside", { className: "restored", role: "status", textContent: words.restored });
  document.body.append(note);
  setTimeout(() => note.remove(), 12000);
}

function onPageChange() {
  const texts = read();
  for (const field of document.querySelectorAll(FIELDS)) {
    const key = keyOf(field);
    if (typedIn.has(field) && !field.value) store(field); // it was sent, and emptied
    // A new field gets its own value a moment later.
    else if (!met.has(field) && key in texts) setTimeout(() => restore(field, texts[key]), 60);
    met.add(field);
    seen.add(key);
  }
  const thread = location.search.match(THREAD)?.[0];
  show(Object.entries(texts).filter(([key]) => thread && key.includes(thread) && !seen.has(key)));
}

function show(lost) {
  const old = document.querySelector(".unsent");
  const mark = JSON.stringify([lost, words]);
  if (lost.length ? old?.mark === mark : !old) return;
  old?.remove();
  if (!lost.length) return;
  const discard = () => {
    change((texts) => lost.forEach(([key]) => delete texts[key]));
    onPageChange();
  };
  const box = make("aside", { className: "unsent", ariaLabel: words.title, mark });
  const texts = lost.map(([, text]) => make("p", { textContent: text }));
  box.append(make("strong", { textContent: words.title }), ...texts);
  box.append(make("p", { textContent: words.reopen }));
  box.append(make("button", { textContent: words.discard, onclick: discard }));
  document.body.append(box);
}

function onInput({ target }) {
  if (!target.matches(FIELDS)) return;
  typedIn.add(target);
  store(target);
}

function onClick({ target }) {
  if (target.closest?.(".st-key-sign-out")) sessionStorage.removeItem(place);
}

function update(given) {
  [place, words] = [`signoff-unsent ${given.owner}`, given.words];
  const sent = given.sent.map((each) => each.replace(".", "-"));
  const done = Object.keys(read()).filter((key) => !key.startsWith("comment-") && sent.some((each) => key.includes(each)));
  if (done.length) change((texts) => done.forEach((key) => delete texts[key]));
  onPageChange();
}

export default function ({ data }) {
  // This file may be loaded again, and only the first copy listens.
  if (!window.signoffUnsent) {
    window.signoffUnsent = update;
    addEventListener("input", onInput, true);
    addEventListener("click", onClick, true);
    new MutationObserver(onPageChange).observe(document.body, { childList: true, subtree: true, characterData: true });
  }
  window.signoffUnsent(JSON.parse(data));
}
