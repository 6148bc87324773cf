// Finding a node or a series, and its page.

import { useContext } from "preact/hooks";
import { Scope, useGet, useLive, withQuery } from "oddlink/app/api.js";
import { MuteButton, MutedTags } from "oddlink/app/mutes.js";
import { IncidentsOf } from "oddlink/app/queue.js";
import { setQuery } from "oddlink/draw/address.js";
import { factsOf, NodeHeadline, Pairs, Surroundings } from "oddlink/draw/node.js";
import { Bar, Empty, html, Name, Panel, Pending, Site, Table } from "oddlink/draw/parts.js";
import { Relations, STRAY, Traces } from "oddlink/draw/series.js";
import { bare, kindOf, plural, visible } from "oddlink/draw/words.js";

const MOST_FOUND = 100;
const [PAIRS, MORE_PAIRS] = [200, 2000];

export function SearchPage({ query: { text = "" } }) {
  const { base, ofSeries } = useContext(Scope);
  const { nodeLink } = useContext(Site);
  const { data, error } = useGet(ofSeries ? base : withQuery(`${base}/nodes`, { text, limit: MOST_FOUND + 1 }));
  if (!data) return html`<${Pending} error=${error} />`;
  const found = data.nodes ?? data.series.filter((name) => name.toLowerCase().includes(text.toLowerCase()));
  const columns = [
    ["Name", (node) => html`<a class="row name" href=${nodeLink(node)}><bdi>${visible(bare(node))}</bdi></a>`],
    ["Kind", (node) => (ofSeries ? "series" : (kindOf(node) ?? "node")), "tight dim"],
  ];
  const title = found.length > MOST_FOUND ? `The first ${MOST_FOUND} names` : plural(found.length, "name");
  return html`<h1>Names that hold “<bdi>${visible(text)}</bdi>”</h1>
    <${Panel} title=${title} note=${found.length > MOST_FOUND && "Type more of the name to narrow them."}>
      ${
        found.length
          ? html`<${Table} columns=${columns} rows=${found.slice(0, MOST_FOUND)} />`
          : html`<${Empty}>Nothing of that name is remembered. Try a shorter part of it, without a domain.<//>`
      }
    <//>`;
}

function Heading({ name, kind, facts }) {
  const choices = [{ node: name, peer: null }];
  const tags = html`<${MutedTags} choices=${choices} />`;
  return html`<${NodeHeadline} name=${name} kind=${kind} facts=${facts} tags=${tags}>
    <div class="actions"><div class="buttons"><${MuteButton} choices=${choices} /></div></div>
  <//>`;
}

function Missing({ name, error, span }) {
  const { link } = useContext(Scope);
  return html`<div class="panel span-${span}">
    <${Pending} error=${error}><a href=${link(["nodes"], { text: bare(name) })}>Look for names like it</a>.<//>
  </div>`;
}

export function NodePage({ item: name, query }) {
  const { data: node, error } = useLive("node", { name, limit: query.more ? MORE_PAIRS : PAIRS });
  const more = !query.more && html`<button class="plain" onClick=${() => setQuery({ more: 1 })}>Load more</button>`;
  return html`<${Heading} name=${name} facts=${node && factsOf(node)} />
    <div class="grid">
      ${node ? html`<${Surroundings} node=${node} />` : html`<${Missing} name=${name} error=${error} span=${12} />`}
      <${IncidentsOf} node=${name} />
      ${node && html`<${Pairs} node=${node}>${more}<//>`}
    </div>`;
}

/** The series that deviate in the last row. */
export const straying = (graph) =>
  new Map(graph.nodes.filter((node) => node.deviation >= STRAY).map((node) => [node.name, node.deviation]));

export function SeriesPage({ item: name }) {
  const { base, status } = useContext(Scope);
  const { data: rows, error } = useGet(withQuery(`${base}/recent`, { series: name }), status?.accepted);
  const { data: graph } = useGet(`${base}/graph`, status?.accepted);
  const own = graph?.nodes.find((node) => node.name === name);
  const facts = own && [
    ["Deviation in the last row", own.deviation?.toFixed(1) ?? "No value"],
    ["Recent errors", `${own.drift.toFixed(1)} times the history's`],
  ];
  const edges = graph?.edges.filter((edge) => edge.series === name).sort((a, b) => b.strength - a.strength) ?? [];
  const columns = [
    ["Series", (edge) => html`<${Name} node=${edge.neighbor} />`],
    ["Strength", (edge) => html`<${Bar} share=${edge.strength} /> ${edge.strength.toFixed(2)}`, "tight wide"],
    ["Moves earlier by", (edge) => plural(edge.lag, "row"), "tight wide"],
  ];
  return html`<${Heading} name=${name} kind="series" facts=${facts} />
    <div class="grid">
      ${
        rows
          ? html`<${Panel} title="Observed against expected" note="The latest rows." span=${7}>
              <${Traces} rows=${rows} />
            <//>`
          : html`<${Missing} name=${name} error=${error} span=${7} />`
      }
      <${Panel} title="Relations" note="Lit: deviating in the last row." span=${5}>
        ${graph && html`<${Relations} graph=${graph} lit=${straying(graph)} focus=${[name]} />`}
      <//>
      <${IncidentsOf} node=${name} />
      ${
        edges.length > 0 &&
        html`<${Panel} title="It is predicted from">
        <${Table} columns=${columns} rows=${edges} />
      <//>`
      }
    </div>`;
}
