
const outcomeOf = ({ error, status }) =>
  error !== null ? String(error.error_type ?? "failed") : status === "planned" ? status : "ok";
const asText = (value) => (typeof value === "string" ? value : JSON.stringify(value, null, 2));

/** Failures first, since they are what the page is opened for. */
const results = data.results
  .map((result) => ({ ...result, lowercase: JSON.stringify(Object.values(result)).toLowerCase() }))
  .sort((a, b) => (a.error === null) - (b.error === null));

function renderResult(result) {
  const { base, image, digest, error } = result;
  const message = error === null ? null : asText(error.message ?? error);
  const details = Object.entries(error?.details ?? {}).map(([key, value]) => [key, asText(value)]);
  const listed = (items) => (items?.length ? [items].flat().join("; ") : null);
  const toolbox = result.toolbox ? [result.toolbox.version, result.toolbox.digest].join(" ").trim() : null;
  const more = {
    toolbox, notes: listed(result.notes), warnings: listed(result.warnings),
    "left out": listed(result.skipped_platforms),
  };
  const known = { image, digest, message, ...more, ...Object.fromEntries(details), time: error?.timestamp };

  return element("details", {},
    element("summary", {},
      element("strong", { className: error === null ? "good" : "bad" }, outcomeOf(result)), " ",
      element("span", { className: "code" }, base), " ",
      element("span", { className: "faint" }, message?.split("\n")[0].slice(0, 160) ?? `→ ${image}`)),
    element("div", {}, element("dl", { className: "facts" }, ...facts(known))));
}

function showResults() {
  const matches = matcher("search");
  const outcome = byId("outcome").value;
  const shown = results.filter((result) =>
    (!outcome || outcomeOf(result) === outcome) && matches(result.lowercase));
  setText("count", counted(shown.length, "base"));
  showList("results", shown, renderResult);
}

function showOutcomes() {
  const counts = new Map();
  for (const outcome of results.map(outcomeOf)) counts.set(outcome, (counts.get(outcome) ?? 0) + 1);
  for (const [value, count] of counts) {
    byId("outcome").append(element("option", { value }, `${value} (${count})`));
  }
}

document.title = printable(data.name) + " · ohpack";
setText("source", data.name);
byId("figures").append(...facts({ Bases: results.length, Succeeded: data.succeeded, Failed: data.failed }));
byId("search").oninput = byId("outcome").onchange = showResults;
showOutcomes();
showResults();
