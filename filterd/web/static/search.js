// One request searches one stretch of history. Follow "Search older" until the page is full.
import { fetchPage } from "./pages.js";

const results = document.querySelector("#results");
const rows = document.querySelector("#deliveries");
const older = () => results.querySelector("a[rel=next]");

results.ariaBusy = "true";
try {
  while (older() && rows.children.length < Number(results.dataset.pageSize)) {
    const page = await fetchPage(older().href);
    rows.append(...page.querySelector("#deliveries").children);
    results.querySelector("#ending").replaceWith(page.querySelector("#ending"));
  }
} finally {
  results.ariaBusy = "false";
}
