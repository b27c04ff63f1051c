/** The API objects that kubeadm generates, and the writes that bring them up to date without losing an edit. */

import { isDeepStrictEqual } from 'node:util';
import { parseAllDocuments } from 'yaml';
import * as z from 'zod';
import { KUBERNETES_YAML } from './manifest.ts';
import { isMap, merge } from './merging.ts';

export const ApiObject = z
  .looseObject({
    apiVersion: z.string(),
    kind: z.string(),
    // The API server owns the rest of the metadata.
    metadata: z.object({
      name: z.string(),
      namespace: z.string().optional(),
      labels: z.record(z.string(), z.string()).optional(),
      annotations: z.record(z.string(), z.string()).optional(),
    }),
  })
  .overwrite(({ status: _, ...rest }) => rest);
export type ApiObject = z.infer<typeof ApiObject>;

/** An object before and after a change. The change creates it if `from` is absent, and deletes it if `to` is. */
export const ObjectChange = z.object({ from: ApiObject.optional(), to: ApiObject.optional() });
export type ObjectChange = z.infer<typeof ObjectChange>;

/** An object's id, as namespace:kind:name. kubectl ignores the namespace of a cluster-scoped object. */
export const idOf = ({ kind, metadata: { namespace = 'default', name } }: ApiObject) =>
  `${namespace}:${kind.toLowerCase()}:${name}`;

export const KUBEADM_CONFIG = 'kube-system:configmap:kubeadm-config';

/**
 * Objects that replank ignores. `kubeadm upgrade` writes the kubelet's and kube-proxy's ConfigMaps back unchanged, and
 * does not touch cluster-info. The Secret is the dry run's own bootstrap token.
 */
const IGNORED = /:secret:|:configmap:(kubelet-config|kube-proxy|cluster-info)$/;

/** The objects that a dry run would create, as YAML. kubeadm v1.31 indents each object with a tab. */
const createdIn = (output: string) =>
  output
    .split(/^\[dryrun\] Would perform action /m)
    .filter((action) => action.startsWith('CREATE'))
    .map((action) => (action.split(/^\[.*\n/m)[1] ?? '').replace(/^\t/gm, ''))
    .join('\n---\n');

/** The output of --print-manifest without kubeadm's log lines. A patched object starts on its separator's line. */
const printedIn = (output: string) => output.replace(/^\[.*\n/gm, '').replace(/^---(?=\S)/gm, '---\n');

/** The objects in what kubeadm has printed, with --dry-run or with --print-manifest. */
export const objectsIn = (output: string) =>
  [...parseAllDocuments(output.includes('[dryrun] ') ? createdIn(output) : printedIn(output), KUBERNETES_YAML)]
    .flatMap((document) => ApiObject.safeParse(document.toJS()).data ?? [])
    .filter((object) => !IGNORED.test(idOf(object)));

export const objectOfChange = ({ from, to }: ObjectChange) => ApiObject.parse(to ?? from);

/** A List that names these objects, as input for `kubectl get`. */
export const listOf = (objects: ApiObject[]) =>
  JSON.stringify({
    apiVersion: 'v1',
    kind: 'List',
    items: objects.map(({ apiVersion, kind, metadata: { name, namespace } }) => ({
      apiVersion,
      kind,
      metadata: { name, namespace },
    })),
  });

const List = z.object({ items: z.array(ApiObject) });

/** kubectl answers with nothing, with one object, or with a List. */
export const objectsFromKubectl = (answers: unknown[]) =>
  answers.flatMap((each) => List.safeParse(each).data?.items ?? ApiObject.parse(each));

const Workload = z.looseObject({
  spec: z.looseObject({
    template: z.looseObject({
      spec: z.looseObject({ containers: z.array(z.looseObject({ name: z.string(), image: z.string() })) }),
    }),
  }),
});

export const isWorkload = (object?: ApiObject) => Workload.safeParse(object).success;

/** A copy of `from` with the live add-on image or ClusterConfiguration. The run sets those, so they are no hand edit. */
function withLiveManagedFields(from: ApiObject, live: ApiObject): ApiObject {
  if (idOf(from) === KUBEADM_CONFIG && isMap(live.data))
    return { ...from, data: { ClusterConfiguration: live.data.ClusterConfiguration } };
  const [generated, running] = [Workload.safeParse(from).data, Workload.safeParse(live).data];
  for (const container of generated?.spec.template.spec.containers ?? [])
    container.image =
      running?.spec.template.spec.containers.find(({ name }) => name === container.name)?.image ?? container.image;
  return { ...from, ...generated };
}

/** kubeadm's generated changes, starting from the live image and configuration that the plan saw. */
export const asPlanned = (generated: ObjectChange[], live: ApiObject[]) =>
  generated.map(({ from, to }): ObjectChange => {
    const now = from && live.find((each) => idOf(each) === idOf(from));
    return { from: from && now ? withLiveManagedFields(from, now) : from, to };
  });

/** Merges each change into its live object. An object that somebody has removed stays removed. */
export const mergeIntoLive = (changes: ObjectChange[], live: ApiObject[]) =>
  changes.map((change) => {
    const id = idOf(objectOfChange(change));
    const now = live.find((each) => idOf(each) === id);
    const { merged, conflicts } = merge(change.from, change.to, now);
    return { id, from: now, to: ApiObject.optional().parse(merged), conflicts };
  });

export const isChanged = ({ from, to }: ObjectChange) => !isDeepStrictEqual(from, to);

/** A JSON patch that tests each value before it replaces it. */
function patchBetween(from: unknown, to: unknown, path = ''): object[] {
  if (isDeepStrictEqual(from, to)) return [];
  if (isMap(from) && isMap(to))
    return Object.keys({ ...from, ...to }).flatMap((key) =>
      patchBetween(from[key], to[key], `${path}/${key.replaceAll('~', '~0').replaceAll('/', '~1')}`),
    );
  if (from === undefined) return [{ op: 'add', path, value: to }];
  return [
    { op: 'test', path, value: from },
    to === undefined ? { op: 'remove', path } : { op: 'replace', path, value: to },
  ];
}

/** The writes as input for the node's script, one line for each object. */
export const writesFor = (changes: ObjectChange[]) =>
  changes
    .filter(isChanged)
    .map((change) => {
      const { from, to } = change;
      const id = idOf(objectOfChange(change));
      if (!to) return `delete ${id}\n`;
      return from ? `patch ${id} ${JSON.stringify(patchBetween(from, to))}\n` : `create ${id} ${JSON.stringify(to)}\n`;
    })
    .join('');
