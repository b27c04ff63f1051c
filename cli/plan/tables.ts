/** A plan's tables. Rows that are alike are merged. */
import { uniq } from 'es-toolkit';
import { listNames } from '../../core/api/findings.ts';
import type { Change, Plan } from '../../core/api/plan.ts';
import { groupBy } from '../../core/grouping.ts';
import type { Block } from './blocks.ts';

/** Nodes whose names would take more room than this are counted. The order of work names them. */
const MAX_PLACES_LENGTH = 40;

export const grouped = <T>(items: T[], keyOf: (item: T) => string) => [
  ...groupBy(items, (item) => [keyOf(item)]).values(),
];

const table = (headings: string[], rows: string[][]): Block[] =>
  rows.length > 0 ? [{ kind: 'table', rows: [headings, ...rows] }] : [];

function describePlaces(names: string[]) {
  const all = listNames(names, names.length);
  return all.length > MAX_PLACES_LENGTH && names.length > 1 ? `${names.length} nodes` : all;
}

/** Each row is a component, a place and further cells. The places of a component are merged first, and then the components. */
function merged(rows: [string, string, ...string[]][]) {
  const byComponent = grouped(rows, ([what, , ...rest]) => JSON.stringify([what, rest])).map((alike) => {
    const [[what, , ...rest]] = alike;
    return { what, places: uniq(alike.map(([, where]) => where)), rest };
  });
  return grouped(byComponent, ({ places, rest }) => JSON.stringify([places.toSorted(), rest])).map((alike) => {
    const [{ places, rest }] = alike;
    const names = alike.map(({ what }) => (alike.length > 2 ? what.replace(/^kube-/, '') : what));
    return [names.join(', '), describePlaces(places), ...rest];
  });
}

function howOf({ method, component, from, to }: Change) {
  if (method === 'swap') return from === to ? 'new settings' : '';
  if (method === 'in-place') return from === to && component === 'kubelet' ? 'in place, with new settings' : 'in place';
  return { renew: 'new certificates', replace: 'replaced', update: '' }[method];
}

export const changesTable = (changes: Change[]) =>
  table(
    ['COMPONENT', 'WHERE', 'FROM', 'TO', 'HOW'],
    merged(changes.map((each) => [each.component, each.subject, each.from, each.to, howOf(each)])),
  );

/** What a rollback takes back, with its headings. */
export const rollbackRowsOf = (changes: Change[]) => [
  ['WHAT', 'WHERE', 'FROM', 'BACK TO'],
  ...merged(changes.map(({ component, subject, from, to }) => [component, subject, from, to])),
];

export const versionsTable = ({ versions }: Plan) =>
  table(
    ['COMPONENT', 'WHERE', 'VERSION'],
    merged(versions.map(({ component, node = 'cluster', current }) => [component, node, current])),
  );

export const certificatesTable = ({ certificates }: Plan) =>
  table(
    ['CERTIFICATE', 'NODES', 'EXPIRES'],
    grouped(certificates, ({ file, expiresAt }) => file + expiresAt.slice(0, 10)).map((alike) => [
      alike[0].file,
      listNames(
        alike.map(({ node }) => node),
        9,
      ),
      alike[0].expiresAt.slice(0, 10),
    ]),
  );

export const addonsTable = ({ addons }: Plan, to: string) =>
  table(
    ['ADD-ON', 'VERSION', 'ITS MAKER LISTS', `AT ${to}`],
    addons.map(({ name, version, range = 'unknown', support }) => [name, version, range, support]),
  );

export const hooksTable = ({ hooks }: Plan) =>
  table(
    ['HOOK', 'AT', 'CALLS', 'TIMEOUT'],
    hooks.map(({ name, at, calls, timeout }) => [name, at, calls, timeout]),
  );
