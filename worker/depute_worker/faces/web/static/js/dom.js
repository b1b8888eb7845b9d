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

/**
 * A part of a page that shows `draw(...data)`. It is drawn again only when the data differ, and then keeps
 * the keyboard's place, so that live updates do not disturb a reader.
 */
export function region(selector, draw) {
  const element = h(selector);
  const controls = () => [...element.querySelectorAll("a, button")];
  const identity = (control) => control.getAttribute("href") ?? control.ariaLabel ?? control.textContent;
  let shown;
  element.show = (...data) => {
    if (shown === (shown = JSON.stringify(data))) return;
    const focused = element.contains(document.activeElement) && identity(document.activeElement);
    fill(element, draw(...data));
    if (focused)
      controls()
        .find((control) => identity(control) === focused)
        ?.focus({ preventScroll: true });
  };
  return element;
}
