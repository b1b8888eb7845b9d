// The dashboard's words in Simplified Chinese, by their English.

import pages from "./chinese/pages.js";
import review from "./chinese/review.js";

export const CHINESE = { ...pages, ...review };
