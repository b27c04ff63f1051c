/** The operations that render, read and write kubeadm's API objects. */
import { stringify } from 'yaml';
import { ObjectGroup } from '../../core/kubeadm/components.ts';
import { type ApiObject, idOf, objectsFromKubectl } from '../../core/kubeadm/objects.ts';
import { generatedBy } from './api-objects.ts';
import { readConfigFile } from './kubeadm.ts';
import type { Operations } from './operation.ts';
import { offeredIn } from './shape.ts';

const ROLLOUT_SECONDS = 15;

const asDryRun = (object: ApiObject) =>
  `[dryrun] Would perform action CREATE\n[dryrun] Attached object:\n${stringify(object)}\n`;
const asManifest = (objects: ApiObject[]) => ({ output: objects.map((each) => `---\n${stringify(each)}`).join('') });

export const objectOperations = {
  async 'render-objects'({ shape }, node, { VERSION, CONFIG }) {
    if (!offeredIn(shape).includes(VERSION) && node.kubelet !== VERSION)
      throw new Error(`The source of binaries has no kubeadm ${VERSION}.`);
    const generated = generatedBy(VERSION, readConfigFile(CONFIG).text ?? '');
    return {
      configuration: { output: generated.configuration.map(asDryRun).join('') },
      'kube-proxy': asManifest(generated['kube-proxy']),
      coredns: asManifest(generated.coredns),
    };
  },

  async 'read-objects'({ apiObjects }, node, { LIST }) {
    node.requireApiServer();
    const wanted = objectsFromKubectl([JSON.parse(atob(LIST))]);
    return { found: [{ items: wanted.flatMap((each) => apiObjects.stored.get(idOf(each)) ?? []) }] };
  },

  async 'try-objects'({ apiObjects }, node, { PATCH }) {
    node.requireApiServer();
    const { stored } = apiObjects;
    apiObjects.stored = structuredClone(stored);
    const answer = apiObjects.writeAll(PATCH);
    apiObjects.stored = stored;
    return answer;
  },

  async commit({ apiObjects, clock, rolledOutAt, proxies }, node, { OBJECTS, PATCH }) {
    await clock.after(1);
    node.requireApiServer();
    rolledOutAt[ObjectGroup.parse(OBJECTS)] = clock.now() + ROLLOUT_SECONDS * 1000;
    if (OBJECTS === 'kube-proxy') proxies.changeTemplate();
    return apiObjects.writeAll(PATCH);
  },
} satisfies Partial<Operations>;
