// Building elements. Strings only ever become text nodes, so nothing that an agent says can be markup.

const SVG = "http://www.w3.org/2000/svg";

const present = (children) => children.flat(Infinity).filter((child) => child || child === 0);

function build(element, classes, parts) {
  const attributes = parts[0]?.constructor === Object ? parts.shift() : {};
  element.classList.add(...classes);
  for (const [name, value] of Object.entries(attributes)) {
    if (name.startsWith("on")) element.addEventListener(name.slice(2), value);
    else if (value !== false && value != null) element.setAttribute(name, value === true ? "" : value);
  }
  element.append(...present(parts));
  return element;
}

/** `h("a.quiet", { href }, "text")`. Children that are false, null or empty are left out. */
export function h(selector, ...parts) {
  const [tag, ...classes] = selector.split(".");
  return build(document.createElement(tag || "div"), classes, parts);
}

export function svg(selector, ...parts) {
  const [tag, ...classes] = selector.split(".");
  return build(document.createElementNS(SVG, tag), classes, parts);
}

export function fill(element, ...children) {
  element.replaceChildren(...present(children));
  return element;
}

/** While a button of the mouse is down, what it is on. A click is lost if that is replaced meanwhile. */
let pressed = null;
addEventListener("mousedown", (event) => (pressed = event.button === 0 ? event.target : null));
/** By region, the drawing that waits for it. */
const heldBack = new Map();

function release() {
  pressed = null;
  setTimeout(() => {
    heldBack.forEach((redraw) => redraw());
    heldBack.clear();
  });
}
for (const type of ["mouseup", "dragend", "contextmenu"]) addEventListener(type, release);

const identity = (control) => control.getAttribute("href") ?? control.ariaLabel ?? control.textContent;

/** Fill an element anew, with the keyboard's focus and the row at the top of the window where they were. */
function refill(element, content) {
  const controls = () => [...element.querySelectorAll("a, button")];
  const again = (control) => controls().find((each) => identity(each) === identity(control));
  const top = (control) => control.getBoundingClientRect().top;
  const focused = element.contains(document.activeElement) && document.activeElement;
  const anchor = top(element) < 0 && controls().find((control) => control.href && top(control) > 0);
  const was = anchor && top(anchor);
  fill(element, content);
  if (focused) again(focused)?.focus({ preventScroll: true });
  if (anchor && again(anchor)) scrollBy(0, top(again(anchor)) - was);
}

/**
 * A part of a page that shows `draw(...data)`. It is drawn again only when the data differ, and then keeps
 * the reader's place, so that live updates do not disturb them.
 */
export function region(selector, draw) {
  const element = h(selector);
  let shown;
  element.show = (...data) => {
    if (shown === (shown = JSON.stringify(data))) return;
    const redraw = () => refill(element, draw(...data));
    heldBack.delete(element);
    if (element.contains(pressed)) heldBack.set(element, redraw);
    else redraw();
  };
  return element;
}

/** After the next frame, for work that must not hold up the first sight of a page. */
export const drawn = () => new Promise((resolve) => requestAnimationFrame(() => setTimeout(resolve)));
