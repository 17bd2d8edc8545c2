"use strict";

const data = JSON.parse(document.getElementById("data").textContent);
const byId = (id) => document.getElementById(id);
const PAGE_SIZE = 100;

/** Shows control characters, and those that reorder text, as escapes. */
function printable(text) {
  const escape = (character) => "\\u{" + character.charCodeAt(0).toString(16) + "}";
  return text.replace(/[\0-\x09\x0b-\x1f\x7f-\x9f\u202a-\u202e\u2066-\u2069]/g, escape);
}

/** Makes an element. A child that is not a node becomes text, never markup. */
function element(tag, properties, ...children) {
  const node = Object.assign(document.createElement(tag), properties);
  for (const child of children) {
    if (child != null) node.append(child instanceof Node ? child : printable(String(child)));
  }
  return node;
}

function setText(id, text) {
  byId(id).textContent = printable(text);
}

function formatSize(bytes) {
  if (bytes < 1e3) return bytes + " B";
  if (bytes < 1e6) return (bytes / 1e3).toFixed(1) + " kB";
  if (bytes < 1e9) return (bytes / 1e6).toFixed(1) + " MB";
  return (bytes / 1e9).toFixed(2) + " GB";
}

function counted(count, noun) {
  return `${count.toLocaleString("en")} ${noun}${count === 1 ? "" : "s"}`;
}

/** The rows of a description list. A fact without a value is left out. */
function facts(pairs) {
  const known = Object.entries(pairs).filter(([, value]) => value != null && value !== "");
  return known.map(([name, value]) =>
    element("div", {}, element("dt", {}, name), element("dd", {}, value)));
}

/** Fills a list one page at a time, so that its length costs nothing. */
function showList(id, items, render) {
  const list = byId(id);
  const button = element("button", { className: "row link", onclick: showMore });
  const more = element("li", {}, button);
  let shown = 0;

  function showMore() {
    const hadFocus = document.activeElement === button;
    const page = items.slice(shown, shown + PAGE_SIZE).map((item) => element("li", {}, render(item)));
    shown += page.length;

    more.remove();
    list.append(...page);
    button.textContent = `Show more (${(items.length - shown).toLocaleString("en")} left)`;
    if (shown < items.length) list.append(more);
    if (hadFocus) page[0].querySelector("button, summary")?.focus();
  }

  list.replaceChildren();
  list.scrollTop = 0;
  showMore();
}

/** A test for text that holds every word in a search box. */
function matcher(id) {
  const words = byId(id).value.toLowerCase().split(/\s+/).filter(Boolean);
  return (lowercase) => words.every((word) => lowercase.includes(word));
}

document.addEventListener("keydown", (event) => {
  if (event.key === "/" && !event.target.matches("input")) {
    event.preventDefault();
    byId("search").focus();
  }
});
