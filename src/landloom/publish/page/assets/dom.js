// Building blocks of the panels. Text goes in as text, never as markup.

const NO_CLASS = 255;
const byId = (id) => document.getElementById(id);
const counted = (number) => number.toLocaleString("en");
const plural = (number, noun) => `${counted(number)} ${noun}${number === 1 ? "" : "s"}`;
const capital = (text) => text.charAt(0).toUpperCase() + text.slice(1).replaceAll("_", " ");

function percent(share) {
  const whole = Math.round(100 * share);
  return whole === 0 && share > 0 ? "<1%" : whole === 100 && share < 1 - 1e-9 ? ">99%" : `${whole}%`;
}

function areaText(metres) {
  return metres < 1e4 ? `${counted(metres)} m²` : `${counted(Math.round(metres / 1e3) / 10)} ha`;
}

function element(tag, properties = {}, ...children) {
  const node = Object.assign(document.createElement(tag), properties);
  node.append(...children.flat(Infinity).filter(Boolean));
  return node;
}

function swatch(entry) {
  const node = element("span", { className: entry ? "swatch" : "swatch hatched" });
  if (entry) node.style.background = entry.colour;
  return node;
}

function classTitle(entry) {
  return entry ? `${entry.code.replace(/_[A-Za-z]+$/, "")} ${entry.title}`.trim() : "No label";
}

function outsideLink(href, text) {
  return element("a", { href, target: "_blank", rel: "noopener noreferrer" }, text);
}

function warn(text) {
  Object.assign(byId("warning"), { textContent: text, hidden: !text });
}

// A button that is truly disabled would drop the keyboard's focus.
function enable(id, enabled) {
  byId(id).setAttribute("aria-disabled", !enabled);
}

// A double click or a held key is one action, except on buttons that are meant to be pressed again and again.
document.addEventListener("click", (event) => {
  const button = event.target.closest("button");
  const again = event.detail > 1 && !button?.hasAttribute("data-repeats");
  if (!button || !(again || button.getAttribute("aria-disabled") === "true")) return;
  event.preventDefault();
  event.stopPropagation();
}, true);
document.addEventListener("keydown", (event) => {
  if (event.repeat && event.key === "Enter" && !event.target.hasAttribute("data-repeats")) event.preventDefault();
}, true);

// Call `act` when a key is pressed outside any field, while the element is on show.
function shortcut(key, node, act) {
  document.addEventListener("keydown", (event) => {
    const busy = event.target.matches("select, input:not([type=checkbox], [type=range])") || byId("viewer").open;
    if (event.key !== key || busy || event.repeat || event.ctrlKey || event.metaKey || event.altKey) return;
    if (!node.offsetParent) return;
    event.preventDefault();
    act();
  });
}

// A button for each class, and a key for each of the first twenty.
class Choices {
  constructor(node, classes, choose) {
    this.buttons = classes.map((entry, place) => {
      const key = "1234567890qwertyuiop"[place];
      const hint = key && element("kbd", { ariaHidden: "true" }, key);
      const title = element("span", { className: "grow" }, entry.title);
      const button = element("button", { value: entry.name, onclick: () => choose(place) }, hint, title, entry.colour && swatch(entry));
      if (key) shortcut(key, button, () => choose(place));
      return button;
    });
    node.append(...this.buttons);
  }

  press(name) {
    for (const button of this.buttons) button.setAttribute("aria-pressed", button.value === name);
  }
}

// What the page shows is kept in its address, so that a reload or a link comes back to it.
const address = {
  read: () => new URLSearchParams(location.hash.slice(1)),
  write(values) {
    const state = this.read();
    for (const [name, value] of Object.entries(values)) {
      state.delete(name);
      for (const item of [value ?? []].flat()) state.append(name, item);
    }
    try {
      history.replaceState(null, "", `#${state}`);
    } catch {
      // A sandboxed frame, as in a notebook, has no address to change.
    }
  },
};
