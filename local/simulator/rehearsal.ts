/** A node's rehearsal. Its copy has one key for each write, a key for each Node, and the shape's odd keys. */

import { sumBy } from 'es-toolkit';
import { COMPONENTS, CONTROLLERS, type Component } from '../../core/kubeadm/components.ts';
import { minorOf } from '../../core/policy/hops.ts';
import { tagOf } from '../../core/policy/version.ts';
import type { Fact } from '../../core/rehearsal/report.ts';
import { pullError } from './images.ts';
import type { Operations } from './operation.ts';
import { argumentError } from './releases.ts';
import type { World } from './world.ts';

const SECONDS = 8;

function collectionsFor({ etcd, machines, shape }: World, version: string): Fact<'collection'>[] {
  const read = { fact: 'collection', state: 'read', error: '', affected: 0, examples: [] } as const;
  const odd = Object.entries(shape.oddKeys ?? {}).map(([key, states]) => {
    const [collection = '', name = ''] = key.split('/');
    const state = states[minorOf(version)];
    const error = state === 'failed' ? 'no kind is registered for its version' : '';
    return { ...read, collection, keys: 1, ...(state && { state, error, affected: 1, examples: [name] }) };
  });
  return [
    { ...read, collection: 'configmaps', keys: etcd.writes },
    { ...read, collection: 'minions', keys: machines.filter(({ node }) => node).length },
    ...odd,
  ].map((each) => ({ ...each, examples: [...each.examples] }));
}

export const rehearse: Operations['rehearse'] = async (world, node, { WORDS, WITH_DATA }) => {
  const words = atob(WORDS).split('\0');
  const valuesOf = (component: Component, field: string) =>
    words.flatMap((word) => (word.startsWith(`${component} ${field} `) ? word.split(' ').slice(2).join(' ') : []));
  const imageOf = (component: Component) => valuesOf(component, 'image').join();
  if (node.runtime !== 'containerd') throw new Error("Only containerd's ctr can mount an image.");
  for (const image of COMPONENTS.map(imageOf)) {
    const refusal = node.has(image) ? undefined : pullError(world.shape, image);
    if (refusal) throw new Error(`The image ${image} could not be pulled: ${refusal}`);
  }
  await world.clock.after(SECONDS);

  const facts: Fact[] = [];
  for (const component of COMPONENTS) {
    const version = tagOf(imageOf(component));
    const error = world.shape.brokenFiles?.includes(`${node.name}/${component}`)
      ? 'failed decoding: from file /etc/kubernetes/broken.yaml'
      : valuesOf(component, 'argument')
          .map((word) => argumentError(component, version, word))
          .find(Boolean);
    facts.push({ fact: 'component', component, state: error ? 'exited' : 'ready', error: error ?? '' });
    if (error && !CONTROLLERS.includes(component)) break;
    if (component !== 'kube-apiserver' || !WITH_DATA) continue;
    const collections = collectionsFor(world, version);
    const count = sumBy(collections, ({ keys }) => keys);
    facts.push({ fact: 'keys', count, prefix: '/registry/' }, ...collections, {
      fact: 'templates',
      count: 0,
      hasEveryWarning: true,
    });
  }
  return { seconds: SECONDS, failure: '', facts };
};
