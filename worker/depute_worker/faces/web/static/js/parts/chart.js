// Stacked bars, one for each day.

import { h } from "../dom.js";
import { shortDate, total } from "../format.js";

const LABELS = 4;

/** The next round number, whose half is whole wherever the amounts are. */
function ceiling(amount) {
  const unit = 10 ** Math.floor(Math.log10(amount));
  return unit * [2, 4, 6, 8, 10].find((step) => step * unit >= amount);
}

/**
 * Each of `series` has a `name`, a `colour` (a class) and `amounts`, one for each day.
 * `unknown` has a `name`, and `days`: whether each has an amount that is missing from its bar.
 */
export function barChart(days, series, format, unknown) {
  const sums = days.map((_, index) => total(series, ({ amounts }) => amounts[index]));
  const top = ceiling(Math.max(...sums) || 1);
  const every = Math.ceil(days.length / LABELS);

  function bar(day, index) {
    const parts = series.filter(({ amounts }) => amounts[index]);
    const title = [
      sums[index] == null ? shortDate(day) : `${shortDate(day)}: ${format(sums[index])}`,
      ...parts.map(({ name, amounts }) => `${name}: ${format(amounts[index])}`),
      ...(unknown?.days[index] ? [unknown.name] : []),
    ].join("\n");
    const pieces = parts.map(({ colour, amounts }) => {
      const piece = h(`.piece.${colour}`);
      piece.style.height = `${(100 * amounts[index]) / top}%`;
      return piece;
    });
    const labelled = (days.length - 1 - index) % every === Math.floor((every - 1) / 2);
    return h(
      ".bar",
      { role: "img", title },
      pieces,
      unknown?.days[index] ? h("span.unknown", "?") : null,
      labelled && h("small", shortDate(day)),
    );
  }

  return [
    h(
      ".chart",
      h(
        ".scale",
        [top, top / 2, 0].map((amount) => h("small", series.length > 0 && format(amount))),
      ),
      h(".bars", days.map(bar)),
    ),
    h(
      ".row.legend",
      series.map(({ name, colour }) => h("small", h(`span.dot.${colour}`), name)),
      unknown?.days.some(Boolean) && h("small", h("span.unknown", "?"), " ", unknown.name),
    ),
  ];
}
