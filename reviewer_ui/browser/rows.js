// Keeps a list of rows up to date. Those that stay are left in place, so a refresh moves neither
// the focus nor a click. The markup comes from `literal.tag`, which has escaped all its text.

function update(list, fresh) {
  const wanted = [...fresh.children];
  const keys = new Set(wanted.map((item) => item.dataset.key));
  const old = new Map([...list.children].map((item) => [item.dataset.key, item]));
  old.forEach((item, key) => keys.has(key) || item.remove());
  wanted.forEach((item, place) => {
    const kept = old.get(item.dataset.key) ?? item;
    if (list.children[place] !== kept) list.insertBefore(kept, list.children[place] ?? null);
    const [shown, next] = [kept.lastChild, item.lastChild];
    if (shown.innerHTML !== next.innerHTML) shown.replaceChildren(...next.childNodes);
  });
}

// A card that was read ahead covers the right pane, and its buttons, until the review is drawn.
function glance(key, html) {
  const pane = document.querySelector(".st-key-open");
  const drawn = () => pane.querySelector(`[class*="st-key-review-${key.replace(".", "-")}"]`);
  window.signoffGlanceEnd?.();
  if (!html || !pane || drawn()) return;
  const cover = Object.assign(document.createElement("div"), { className: "cover", innerHTML: html });
  const watch = new MutationObserver(() => drawn() && end());
  const timer = setTimeout(() => end(), 5000);
  const end = (window.signoffGlanceEnd = () => (watch.disconnect(), clearTimeout(timer), cover.remove()));
  watch.observe(pane, { childList: true, subtree: true, attributeFilter: ["class"] });
  pane.append(cover);
  document.querySelector('[data-testid="stMain"]')?.scrollTo(0, 0);
}

export default function ({ data: text, parentElement, setStateValue, setTriggerValue }) {
  const data = JSON.parse(text);
  const template = Object.assign(document.createElement("template"), { innerHTML: data.html });
  const fresh = template.content.firstChild;
  const list = parentElement.querySelector("ul") ?? parentElement.appendChild(fresh);
  if (list !== fresh) update(list, fresh);
  if (data.first) setTriggerValue("shown", true);

  const cards = (window.signoffCards ??= new Map());
  for (const [key, html] of Object.entries(data.cards ?? {})) cards.delete(key), cards.set(key, html);
  for (const old of [...cards.keys()].slice(0, -200)) cards.delete(old);

  const rows = [...list.querySelectorAll("li:has(a)")];
  const keys = rows.map((row) => row.dataset.key);
  const all = list.querySelector(".all input");
  const ticked = (list.ticked ??= new Set(data.selected));
  const tick = () => {
    if (!all) return;
    for (const row of rows) row.querySelector("input").checked = ticked.has(row.dataset.key);
    all.checked = keys.every((key) => ticked.has(key));
  };
  tick();
  list.onchange = ({ target }) => {
    const changed = target === all ? keys : [target.closest("li").dataset.key];
    for (const key of changed) ticked[target.checked ? "add" : "delete"](key);
    tick();
    setStateValue("selected", [...ticked]);
  };

  const mark = (key) => {
    list.current = key;
    for (const row of rows) row.lastChild.ariaCurrent = row.dataset.key === key || null;
  };
  const moved = list.told !== data.current;
  mark(moved ? (list.told = data.current) : list.current);
  if (moved) {
    // On a phone the list lies below what is open, and must not pull the page down to it.
    if (innerWidth > 640) list.querySelector("[aria-current]")?.parentElement.scrollIntoView({ block: "nearest" });
    document.querySelector('[data-testid="stMain"]')?.scrollTo(0, 0);
  }

  const open = (key) => {
    if (!key) return;
    mark(key);
    setTriggerValue("open", key);
    if (data.cards) glance(key, cards.get(key));
    return key;
  };
  list.onclick = (event) => {
    const link = event.target.closest("a");
    if (!link || event.ctrlKey || event.metaKey || event.shiftKey) return;
    event.preventDefault();
    open(link.parentElement.dataset.key);
  };
  list.step = (by) => {
    const place = keys.indexOf(list.current);
    return open(place < 0 ? keys[0] : [data.before, ...keys, data.after][place + 1 + by]);
  };
}
