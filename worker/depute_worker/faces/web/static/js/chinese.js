// The dashboard's words in Simplified Chinese, by their English.

import { PAGES } from "./chinese/pages.js";
import { REVIEW } from "./chinese/review.js";

export const CHINESE = { ...PAGES, ...REVIEW };
