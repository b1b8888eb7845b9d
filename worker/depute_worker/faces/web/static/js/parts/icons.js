// Line icons on a 16 by 16 grid.

import { svg } from "../dom.js";

const RING = "M8 1.75a6.25 6.25 0 1 0 0 12.5 6.25 6.25 0 0 0 0-12.5";

const PATHS = {
  running: "M8 1.75A6.25 6.25 0 1 1 1.75 8",
  queued: `${RING}M8 5v3l2 1.5`,
  succeeded: `${RING}M5.4 8.2l1.8 1.8 3.4-3.8`,
  failed: `${RING}M6 6l4 4M10 6l-4 4`,
  cancelled: `${RING}M3.7 12.3l8.6-8.6`,
  asking: `${RING}M6.3 6.4A1.75 1.75 0 1 1 8 8.2v.6M8 11.2v.01`,
  alert: "M8 2 1.5 13.5h13zM8 6.5v3M8 11.6v.01",
  note: `${RING}M8 7.5V11M8 5.2v.01`,
  thinking: "M8 2l1.4 4.6L14 8l-4.6 1.4L8 14 6.6 9.4 2 8l4.6-1.4z",
  text: "M2.5 3h11v8h-6l-3 2.5V11h-2z",
  read: "M4 2h5.5l3 3v9H4zM6.5 8h3.5M6.5 10.5h3.5",
  edit: "M2.5 13.5l.7-3L11 2.7 13.3 5l-7.8 7.8zM9.5 4.2l2.3 2.3",
  shell: "M3 4.5 6.5 8 3 11.5M8.5 12H13",
  other: "M8 2l5.2 3v6L8 14l-5.2-3V5zM8 8v6M8 8l5.2-3M8 8 2.8 5",
  person: "M8 2.5a2.5 2.5 0 1 0 0 5 2.5 2.5 0 0 0 0-5M3 13.5c.5-4.5 9.5-4.5 10 0",
  play: "M5 3v10l8-5z",
  next: "M3 8h10M9 4l4 4-4 4",
  up: "M4 10l4-4 4 4",
  down: "M4 6l4 4 4-4",
  close: "M4 4l8 8M12 4l-8 8",
  plus: "M8 3v10M3 8h10",
  copy: "M5.5 5.5h8v8h-8zM10.5 3V2.5h-8v8H3",
  folder: "M2 3.5h4l1.5 1.8H14v7.2H2z",
  chart: "M3 13.5V8M8 13.5v-11M13 13.5V6",
  key: "M5 8a2.75 2.75 0 1 0 0 5.5A2.75 2.75 0 0 0 5 8M7 8.8l6-6M11 4.8l2 2",
  theme: "M13.5 9.6A5.9 5.9 0 1 1 6.4 2.5a4.9 4.9 0 0 0 7.1 7.1z",
};

export const icon = (name) =>
  svg(
    `svg.icon.icon-${name}`,
    { viewBox: "0 0 16 16", "aria-hidden": "true" },
    svg("path", { d: PATHS[name] }),
  );
