// The dashboard's words in Simplified Chinese, by their English.

import { ERRORS } from "./chinese/errors.js";
import { FAILURES } from "./chinese/failures.js";
import { FLOWS } from "./chinese/flows.js";
import { NOTES } from "./chinese/notes.js";
import { PAGES } from "./chinese/pages.js";
import { RESULTS } from "./chinese/results.js";
import { REVIEW } from "./chinese/review.js";

export const CHINESE = { ...PAGES, ...REVIEW };

/** The server's sentences, by their code. */
export const CAUSES = { ...ERRORS, ...FAILURES, ...FLOWS, ...NOTES, ...RESULTS };
