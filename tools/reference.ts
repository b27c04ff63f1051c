/** The manual's reference pages, from the commands and the schemas. `npm run reference` writes them. */
import type { Command, Option } from 'commander';
import * as z from 'zod';
import { ClustersFile } from '../cdk/clusters-file.ts';
import { commandTree } from '../cli/command-tree.ts';
import { UpgradeRequest } from '../core/api/request.ts';

type Schema = z.core.JSONSchema.JSONSchema;

const NOTICE = '<!-- `npm run reference` generates this page. -->';

const table = (headings: string[], rows: string[][]) =>
  [headings, headings.map(() => '---'), ...rows]
    .map((cells) => `| ${cells.map((cell) => cell.replaceAll('|', '\\|')).join(' | ')} |`)
    .join('\n');

const sentence = (text: string) => `${text.charAt(0).toUpperCase()}${text.slice(1)}`;
const code = (value: unknown) => `\`${typeof value === 'string' ? value : JSON.stringify(value)}\``;

function optionRow({ flags, description, argChoices, defaultValue, mandatory }: Option) {
  const more = [
    argChoices && `One of ${argChoices.map(code).join(', ')}`,
    defaultValue && `By default ${code(defaultValue)}`,
    mandatory && 'Required',
  ];
  return [code(flags), [sentence(description), ...more].filter(Boolean).join('. ')];
}

const optionsOf = ({ options }: Command) => (options.length > 0 ? [table(['Option', ''], options.map(optionRow))] : []);

function commandsPage() {
  const program = commandTree(() => {});
  const sections = program.commands.flatMap((command) => [
    `## ${command.name()}`,
    `${code(`replank ${command.name()} ${command.usage().replace('[options]', '').trim()}`.trim())}: ${command.description()}.`,
    ...optionsOf(command),
  ]);
  return [
    '# Commands and options',
    NOTICE,
    '[Using the command](../commands.md) has its output, its JSON and its exit codes. Every command takes these options.',
    ...optionsOf(program),
    ...sections,
  ];
}

function typeOf(schema: Schema): string {
  if (schema.enum) return schema.enum.map(code).join(' or ');
  if (schema.const !== undefined) return code(schema.const);
  if (schema.anyOf) return [...new Set(schema.anyOf.map(typeOf))].join(' or ');
  if (schema.type === 'array') return `list of ${typeOf(Object(schema.items))}`;
  if (schema.type === 'object') return 'map';
  const { type = 'any', minimum, maximum = Number.MAX_SAFE_INTEGER } = schema;
  return maximum < Number.MAX_SAFE_INTEGER ? `${type}, ${minimum} to ${maximum}` : String(type);
}

/** A row for each key, with the keys below it. NAME stands for any name, and [] for each entry of a list. */
function keysOf(schema: Schema, path = ''): string[][] {
  const { properties = {}, required = [], additionalProperties, items, anyOf = [] } = schema;
  const own = Object.entries(properties as Record<string, Schema>).flatMap(([key, each]) => {
    const hasDefault =
      each.default !== undefined &&
      Object.keys(Object(each.default)).length + Number(typeof each.default !== 'object') > 0;
    const byDefault = required.includes(key) ? 'required' : hasDefault ? code(each.default) : '';
    const name = path ? `${path}.${key}` : key;
    return [[code(name), typeOf(each), byDefault, each.description ?? ''], ...keysOf(each, name)];
  });
  return [
    ...own,
    ...(typeof additionalProperties === 'object' ? keysOf(additionalProperties, `${path}.NAME`) : []),
    ...(typeof items === 'object' && !Array.isArray(items) ? keysOf(items, `${path}[]`) : []),
    ...anyOf.flatMap((each) => keysOf(each, path)),
  ];
}

const keyTable = (schema: z.ZodType) =>
  table(['Key', 'Type', 'Default', ''], keysOf(z.toJSONSchema(schema, { io: 'input' })));

export function referencePages() {
  const { clusters, deployment } = ClustersFile.shape;
  const pages = {
    commands: commandsPage(),
    clusters: [
      '# The keys of clusters.yaml',
      NOTICE,
      '[Configuration](../configuration.md) says how the file is read, and how the keys work together.',
      '## Under `clusters.NAME`',
      keyTable(clusters.valueType),
      '## Under `deployment`',
      keyTable(deployment.unwrap()),
    ],
    request: [
      '# The keys of a request',
      NOTICE,
      "[A request](../plans.md#a-request) is an event's detail or an execution's input. A file for `-f` has the same keys, but for `version`, `plan`, `planOnly`, `resumeOf`, `diagnoseOnly` and `id`.",
      keyTable(UpgradeRequest),
    ],
  };
  return Object.entries(pages).map(
    ([name, blocks]) => [`docs/reference/${name}.md`, `${blocks.join('\n\n')}\n`] as const,
  );
}
