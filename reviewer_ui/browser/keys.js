// The keyboard, and the guard against deciding by accident.
//
// Streamlit's own shortcuts repeat while a key is held, and can fire without the text just typed.
// These press the real button, which delivers its form.

const button = (...roles) =>
  roles.map((role) => `[class*="st-key-${role}"] button:not(:disabled)`).join(",");
const DECIDES = button("approve--", "send-", "save--");
const OPENS_FIELDS = button("edit--", "reject--", "respond--", "state--", "one-");
const FORM = '[data-testid="stForm"]';
const FIELD = "textarea, select, [contenteditable], input:not([type=checkbox], [type=radio])";
const PRESSES = {
  a: "approve--", e: "edit--", r: "reject--", m: "respond--", s: "state--",
  A: "bulk-approve", R: "bulk-reject", o: "reopen-", d: "dismiss-", "?": "shortcuts",
};
// Letters that follow typing this closely are more typing, even if their field has gone.
const TYPING_MS = 1000;

const one = (selector) => document.querySelector(selector);
const ANSWER = `[class*="st-key-field-answer"] :is(${FIELD})`;
let typingUntil = 0;
let typedAhead = "";

function stop(event) {
  event.preventDefault();
  event.stopImmediatePropagation();
}

// The style sheet keeps the pointer off a deciding button for its first half second.
const isArmed = (target) => getComputedStyle(target).pointerEvents !== "none";

// A key decides only what is on the screen. Otherwise it brings that into view.
function press(target) {
  const { top, bottom } = target.getBoundingClientRect();
  if (!target.matches(DECIDES) || (top > 50 && bottom <= innerHeight)) target.click();
  else target.closest(FORM).scrollIntoView({ block: "center" });
}

function focusNewField(target) {
  const card = target.closest('[class*="st-key-card"]');
  const fields = () => [...((card ?? one(FORM))?.querySelectorAll(FIELD) ?? [])];
  const old = new Set(fields());
  const watch = new MutationObserver(() => {
    const field = fields().find((each) => !old.has(each));
    if (!field) return;
    field.focus();
    if (typedAhead && !field.value) document.execCommand("insertText", false, typedAhead);
    field.scrollIntoView({ block: "center" });
    watch.disconnect();
  });
  watch.observe(document.body, { childList: true, subtree: true });
  setTimeout(() => watch.disconnect(), 3000);
}

function onClick(event) {
  onLeave(event);
  const target = event.target.closest?.("button");
  if (target?.matches(DECIDES) && (event.detail > 1 || !isArmed(target))) return stop(event);
  if (!target?.matches(OPENS_FIELDS)) return;
  typingUntil = performance.now() + TYPING_MS;
  typedAhead = "";
  focusNewField(target);
}

// A form's text reaches the server only with a button. Leaving the form presses a hidden one.
function onLeave(event) {
  if (!one(FORM)?.contains(event.target) && !event.target.closest("[role=listbox]")) keep();
}

function keep() {
  const form = one(FORM);
  if (!form?.typedIn) return;
  form.typedIn = false;
  form.querySelector(button("keep--"))?.click();
}

function onInput(event) {
  const form = event.target.closest(FORM);
  if (form) form.typedIn = true;
}

function onKey(event) {
  if (event.isComposing || event.altKey) return;
  const field = event.target.closest?.(FIELD);
  const control = event.ctrlKey || event.metaKey;
  if (event.key === "Enter" && control && (!field || field.closest(FORM))) {
    stop(event);
    if (event.repeat) return;
    typingUntil = 0;
    field?.blur(); // a number is taken in only then
    const main = one(button("send-", "check--"));
    return void setTimeout(() => (main && isArmed(main) ? press(main) : field?.focus()), 30);
  }
  if (event.repeat && !field && !"jk".includes(event.key) && /^(.|Enter)$/.test(event.key)) {
    return event.key === " " && !event.target.closest("button") ? undefined : stop(event);
  }
  if (event.key === "Escape") {
    typingUntil = 0;
    if (one("[role=listbox], [data-testid=stPopoverBody]")) return;
    stop(event); // or it would empty a search box
    if (one(ANSWER)) one(FORM).dataset.keys = "on";
    return field ? field.blur() : one(button("back--"))?.click();
  }
  if (control || event.key.length > 1) return;
  if (field || performance.now() < typingUntil) {
    typingUntil = performance.now() + TYPING_MS;
    if (!field) typedAhead += event.key;
    return field ? undefined : stop(event);
  }
  if (event.key === " ") return;
  // Beside an answer box, letters are the answer until Esc is pressed: "red" must not reject.
  if (one(ANSWER) && !one(FORM).dataset.keys && !"jk/?".includes(event.key)) {
    typingUntil = performance.now() + TYPING_MS;
    return one(ANSWER).focus();
  }
  stop(event);
  // By Shift and not by the letter's case, which Caps Lock changes.
  const key = event.shiftKey ? event.key.toUpperCase() : event.key.toLowerCase();
  const list = one("ul.rows");
  if (key === "j" || key === "k") {
    keep();
    list?.step(key === "j" ? 1 : -1);
  } else if (key === "x") list?.querySelector("li:has([aria-current]) input")?.click();
  else if (event.key === "/") one('[class*="st-key-search"] input')?.focus();
  else if (PRESSES[key] && one(button(PRESSES[key]))) press(one(button(PRESSES[key])));
  else if (key === "m") one(ANSWER)?.focus();
  else if (!PRESSES[key]) typingUntil = performance.now() + TYPING_MS;
}

export default function ({ data, parentElement }) {
  const page = getComputedStyle(parentElement).getPropertyValue("--st-background-color");
  document.documentElement.style.setProperty("--page", page);
  for (const [name, value] of Object.entries(JSON.parse(data))) {
    document.cookie = `signoff_${name}=${encodeURIComponent(value)};path=/;max-age=31536000;samesite=strict`;
  }
  if (window.signoffListens) return;
  window.signoffListens = true;
  const listeners = { click: onClick, keydown: onKey, input: onInput, pointerdown: onLeave, popstate: keep };
  for (const [type, listener] of Object.entries(listeners)) addEventListener(type, listener, true);
}
