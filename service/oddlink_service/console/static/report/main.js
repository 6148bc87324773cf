// A report: the figures of its runs, and pages for their top incidents and those incidents' nodes.

import { render } from "preact";
import { address, setQuery, useAddress } from "oddlink/draw/address.js";
import { Headline, Incidents, Story } from "oddlink/draw/incident.js";
import { factsOf, NodeHeadline, Pairs, Surroundings } from "oddlink/draw/node.js";
import { Empty, Facts, html, Panel, Sentence, Site, Table, Tag } from "oddlink/draw/parts.js";
import { count } from "oddlink/draw/words.js";
import { PrecisionRecall, ScoresOverTime, Trade } from "oddlink/report/figures.js";

const report = JSON.parse(document.getElementById("report").textContent);
const TYPES = "A type names what was made wrong: t the time, s the structure (who meets whom), c the context (the message).";

function Report() {
  const { parts, query } = useAddress();
  const run = report.runs[query.run] ?? report.runs[0];
  if (!run)
    return html`<main><div class="notice"><h1>No row was scored</h1>Each was a duplicate, or unreadable.</div></main>`;
  const link = (...path) => address(path, { run: query.run });
  const nodes = new Map(run.nodes.map((node) => [node.node, node]));
  const site = {
    nodeLink: (name) => (nodes.has(name) ? link("nodes", name) : null),
    incidentLink: (id) => link("incidents", id),
    useNode: (name) =>
      nodes.has(name) ? { data: nodes.get(name) } : { error: new Error("This node is not in the report.") },
  };
  const told = parts[0] === "incidents" && run.incidents.find(({ incident }) => incident.id === Number(parts[1]));
  const node = parts[0] === "nodes" && nodes.get(parts[1]);
  let page = html`<${Summary} run=${run} />`;
  if (told) {
    page = html`<${Headline} incident=${told.incident} tags=${truth(told)} />
      <${Story} ...${told} graph=${run.graph} alert=${Number(query.alert)} choose=${(alert) => setQuery({ alert })} />`;
  } else if (node) {
    page = html`<${NodeHeadline} name=${node.node} facts=${factsOf(node)} />
      <div class="grid"><${Surroundings} node=${node} /><${Pairs} node=${node} /></div>`;
  }
  return html`<header class="top">
      <a class="brand" href=${link()}>oddlink</a>
      <nav><a href=${link()}>${told || node ? "Back to the report" : "Report"}</a></nav>
    </header>
    <main tabindex="-1" key=${JSON.stringify(parts)}><${Site.Provider} value=${site}>${page}<//></main>`;
}

function truth({ labelled }) {
  if (labelled === null) return null;
  return labelled ? html`<${Tag} tone="bad">true anomaly<//>` : html`<${Tag}>false alarm<//>`;
}

function Summary({ run }) {
  const { title, facts, table, curves, runs } = report;
  const cell = (at) => (row) => html`<${Sentence} text=${row[at]} />`;
  const columns = table?.header.map((heading, at) => [heading, cell(at), at < table.labels ? "" : "figure wide"]);
  const picker = html`<label class="picker">
    Scores and incidents of
    <select value=${runs.indexOf(run)} onChange=${(event) => setQuery({ run: event.target.value })}>
      ${runs.map((each, at) => html`<option value=${at}>${each.name}</option>`)}
    </select>
  </label>`;
  const told = new Map(run.incidents.map((each) => [each.incident, each]));
  const last = run.labelled ? ["Labels", (incident) => truth(told.get(incident)), "tight"] : null;
  const shown =
    told.size < run.incident_count ? `The ${told.size} highest of ${count(run.incident_count)}.` : "By score.";
  const span = [5, 6, 4][Math.min(curves.length, 3) - 1];
  const curvePanels = curves.map((curve) => html`<${PrecisionRecall} curve=${curve} span=${span} />`);
  return html`<header class="headline">
      <div>
        <h1><${Sentence} text=${title} /></h1>
        <${Facts} facts=${Object.entries(facts).map(([label, text]) => [label, html`<${Sentence} text=${text} />`])} />
      </div>
    </header>
    ${
      table &&
      html`<div class="grid">
      <${Panel} title="Measures" note=${table.note} span=${curves.length === 1 ? 7 : 12}>
        <${Table} columns=${columns} rows=${table.rows} />
        ${table.rows.some(([type]) => /^[tsc](-[sc])*$/.test(type)) && html`<p class="dim">${TYPES}</p>`}
      <//>
      ${curvePanels}
    </div>`
    }
    ${runs.length > 1 && picker}
    <div class="grid" key=${run.name}>
      <${ScoresOverTime} run=${run} />
      <${Panel} title="Top incidents" note=${shown}>
        ${
          told.size
            ? html`<${Incidents} incidents=${[...told.keys()]} last=${last} />`
            : html`<${Empty}>Nothing scored above the threshold. See below what a lower one would raise.<//>`
        }
      <//>
      <${Trade} run=${run} />
      ${!table && curves.map((curve) => html`<${PrecisionRecall} curve=${curve} span=${12} />`)}
    </div>
    ${!curves.length && html`<p class="dim">Precision and recall need a <code>label</code> column.</p>`}`;
}

const root = document.getElementById("root");
root.replaceChildren();
render(html`<${Report} />`, root);
