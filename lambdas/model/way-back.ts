import { COMPONENTS } from './components.ts';
import { type ControlPlaneNode, isControlPlane, type NodeRecord, type Swap } from './records.ts';
import { changeControlPlane, FINISH, RESTORE_SCALING, stepsOn } from './route.ts';
import type { FinalState } from './run.ts';
import type { Step } from './steps.ts';
import { minorsBetween, tagOf } from './version.ts';

export interface Wreck {
  failed: Step;
  /** The steps that were finished before it, in order. */
  finished: Step[];
  nodes: NodeRecord[];
  swaps: Swap[];
}

interface WayBack {
  state: FinalState;
  message: string;
  steps: Step[];
}

const swapsOn = (node: NodeRecord, swaps: Swap[]) => swaps.filter(({ instanceId }) => instanceId === node.instanceId);

const componentsOf = (swaps: Swap[]) => COMPONENTS.filter((each) => swaps.some(({ component }) => component === each));

const rejoining = (node: NodeRecord, phase: Step['phase']) =>
  node.outOfService ? [stepsOn(node, phase)('rejoin-balancer')] : [];

/** Upstream supports no way back to a minor once every API server has served on a newer one. */
function everyApiServerHasServedNewMinor(nodes: ControlPlaneNode[], swaps: Swap[]) {
  const crossing = nodes.filter(({ controlPlane }) => {
    const { before, after = before } = controlPlane.manifests['kube-apiserver'];
    return minorsBetween(tagOf(before.image), tagOf(after.image)) > 0;
  });
  const hasServed = (node: NodeRecord) =>
    swapsOn(node, swaps).some(({ component, hashAfter }) => component === 'kube-apiserver' && hashAfter);
  return crossing.length > 0 && crossing.every(hasServed);
}

function fromControlPlane({ failed, finished, nodes, swaps }: Wreck): WayBack {
  const visited = [...finished, failed].map((step) => step.node?.instanceId);
  const lastFirst = nodes
    .filter(isControlPlane)
    .toSorted((a, b) => visited.lastIndexOf(b.instanceId) - visited.lastIndexOf(a.instanceId));

  if (swaps.length === 0) {
    const steps = lastFirst.flatMap((node) => rejoining(node, 'control-plane'));
    return { state: 'blocked', message: 'Nothing was changed.', steps };
  }

  if (everyApiServerHasServedNewMinor(lastFirst, swaps)) {
    const steps = lastFirst.flatMap((node) => {
      const unproven = swapsOn(node, swaps).filter(({ hashAfter }) => !hashAfter);
      const back = changeControlPlane(node, componentsOf(unproven));
      return back.at(-1)?.kind === 'rejoin-balancer' ? back : [...back, ...rejoining(node, 'control-plane')];
    });
    const message =
      'Every API server had served on the new minor, from which Kubernetes supports no way back. ' +
      'Only what failed was put back.';
    return { state: 'parked', message, steps };
  }

  const steps = lastFirst.flatMap((node) => {
    const touched = componentsOf(swapsOn(node, swaps));
    if (touched.length === 0) return rejoining(node, 'control-plane');
    return [...changeControlPlane(node, touched), stepsOn(node, 'control-plane')('wait-for-hash', touched)];
  });
  return { state: 'rolled-back', message: 'Every node that was touched is back as it was, and healthy.', steps };
}

function fromNode({ failed, finished, nodes }: Wreck): WayBack {
  const node = nodes.find(({ instanceId }) => instanceId === failed.node?.instanceId);
  const parked = (message: string, steps: Step[]): WayBack => ({ state: 'parked', message, steps });
  const poolOf = (step: Step) => step.pool ?? nodes.find((each) => each.instanceId === step.node?.instanceId)?.pool;

  // An AMI that has yet to yield a working node must not stay on its group, which may launch from it at any time.
  const proven = finished.filter(({ kind }) => kind === 'launch').map(poolOf);
  const images = [...finished, failed].filter(({ kind, pool }) => kind === 'set-image' && !proven.includes(pool));
  if (!node) return parked('The group has its earlier AMI again.', images);

  const step = stepsOn(node, 'node');
  switch (failed.kind) {
    case 'launch':
      return parked(`The replacement was removed, and ${node.name} is untouched.`, [
        step('remove-replacement'),
        ...images,
      ]);
    case 'retire':
      return parked(`${node.name} is drained, and its replacement is in service.`, images);
    default:
      return parked(`${node.name} is back in service.${node.pool ? ' Its replacement stays too.' : ''}`, [
        ...(failed.kind === 'upgrade-kubelet' ? [step('upgrade-kubelet')] : []),
        ...rejoining(node, 'node'),
        step('uncordon'),
        ...images,
      ]);
  }
}

function choose(wreck: Wreck): WayBack {
  const { phase, addon } = wreck.failed;
  switch (phase) {
    case 'prepare':
      return { state: 'blocked', message: 'Nothing was changed.', steps: [] };
    case 'control-plane':
      return fromControlPlane(wreck);
    case 'cluster':
      return {
        state: 'parked',
        message: `The control plane is upgraded. ${addon ?? 'The configuration'} is as it was before.`,
        steps: [{ kind: 'restore-objects', phase, addon }],
      };
    case 'node':
      return fromNode(wreck);
    case 'wrap-up':
      return { state: 'parked', message: 'Every change was made, and none was undone.', steps: [] };
  }
}

/** What a failure leads to: the steps back, and the state in which the run ends if they all succeed. */
export function wayBack(wreck: Wreck): WayBack {
  const chosen = choose(wreck);
  return { ...chosen, steps: [...chosen.steps, RESTORE_SCALING, FINISH] };
}
