// Forms. Each keeps its draft until it is sent, and shows an error at its field until that is edited.

import { h } from "../dom.js";
import { kept } from "../kept.js";
import { explained } from "../words.js";
import { acting } from "./widgets.js";

/** `data-draft` names a control whose value is kept, but is not among the form's values. */
const nameOf = (control) => control.dataset.draft ?? control.name;

function restore(control, value) {
  if (control.type === "checkbox") control.checked = value;
  else if (control.type === "radio") control.checked = control.value === value;
  else if (!control.options || [...control.options].some((option) => option.value === value))
    control.value = value;
  if (control.type !== "radio" || control.checked)
    control.dispatchEvent(new Event("change", { bubbles: true }));
}

function clearProblem(place) {
  place.querySelectorAll(".problem").forEach((note) => note.remove());
  place.querySelectorAll("[aria-invalid]").forEach((control) => (control.ariaInvalid = null));
}

const problemNote = (text) => h("p.problem.bad", { role: "alert" }, text);

function showProblem(element, error) {
  const faults = Object.entries(error.problem?.fields ?? {}).map(([name, message]) => ({
    control: element.querySelector(`.field [name="${CSS.escape(name)}"]`),
    reason: explained({ kind: error.problem.kind, message, cause: error.problem.field_causes[name] }),
  }));
  const placed = faults.filter(({ control }) => control);
  for (const { control, reason } of placed) {
    control.ariaInvalid = "true";
    control.after(problemNote(reason));
    control.closest("details")?.setAttribute("open", "");
  }
  if (placed.length && placed.length === faults.length) return placed[0].control.focus();
  element.append(problemNote(error.message));
  element.lastChild.scrollIntoView({ block: "nearest" });
}

/**
 * A form that Ctrl-Enter also sends. `send` gets its values, with the name and value of the button.
 * What is typed is kept under the name `draft`. `element.restore()` fills controls that were added later.
 */
export function form(selector, { draft, send }, ...children) {
  const onsubmit = acting(async (event) => {
    const sent = kept.get(draft);
    clearProblem(element);
    try {
      await send(Object.fromEntries(new FormData(element, event.submitter)), element);
      if (kept.get(draft) === sent) kept.delete(draft); // More may have been typed meanwhile.
    } catch (error) {
      showProblem(element, error);
    }
  });
  function oninput({ target }) {
    if (target.ariaInvalid) clearProblem(target.closest(".field"));
    const value = target.type === "checkbox" ? target.checked : target.value;
    if (draft) kept.set(draft, { ...kept.get(draft), [nameOf(target)]: value });
  }
  const onkeydown = (event) =>
    event.key === "Enter" && (event.ctrlKey || event.metaKey) && element.requestSubmit();
  const element = h(`form${selector}`, { onsubmit, oninput, onkeydown }, children);
  element.restore = () => {
    const typed = kept.get(draft) ?? {};
    for (const control of element.elements)
      if (Object.hasOwn(typed, nameOf(control))) restore(control, typed[nameOf(control)]);
  };
  element.restore();
  return element;
}
