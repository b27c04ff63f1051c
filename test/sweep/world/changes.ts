/** What the world does to a cluster in the middle of a run. None of it is replank's fault, and none of it goes away. */
import { COMPONENTS, type Component } from '../../../core/kubeadm/components.ts';
import type { Machine } from '../../../local/simulator/machine.ts';
import { ETCD_TO, GROUPS, TO } from '../../../local/simulator/shape.ts';
import type { World } from '../../../local/simulator/world.ts';
import type { Dice } from './dice.ts';

export interface Change {
  about: string;
  /** What of somebody else's has been destroyed, if anything has. */
  whatIsLost?(): string | undefined;
  /** The simulator's own invariants that the change breaks by itself. */
  excuses?: RegExp;
  /** No old manifest can bring an API server back. */
  isBeyondRepair?: boolean;
  isCuredByOldManifest?: boolean;
}

const OUT_AT_ONCE = /were down at once|etcd lost quorum/;
const newTagsOf = ({ shape }: World) => [TO, ETCD_TO].filter((tag) => tag !== shape.from && tag !== shape.etcd);

/** Calls `work` every virtual second, until it returns true or the world has ended. */
function everySecond(world: World, work: () => boolean | undefined) {
  void (async () => {
    while (!world.hasEnded && !work()) await world.clock.after(1);
  })();
}

/** On these nodes the target's program exits once it has been healthy for so long, and from then on whenever it starts. */
export function diesForGood(world: World, nodes: Machine[], component: Component, seconds = 0) {
  for (const node of nodes) {
    let healthySeconds = 0;
    everySecond(world, () => {
      const program = node.programOf(component);
      const tag = newTagsOf(world).find((each) => program?.image.endsWith(each));
      if (!program || !tag || !node.isHealthy(component) || healthySeconds++ < seconds) return false;
      program.wasHealthy = true;
      program.exits = 'panic, a while after its start';
      world.shape = { ...world.shape, broken: [...(world.shape.broken ?? []), `${node.name}/${component}:${tag}`] };
      return true;
    });
  }
}

/** Adds a flag to a manifest, without the restart that would make it a second fault. */
export function addFlag(node: Machine, component: Component, flag: string) {
  const pod = node.pods.get(component);
  if (!pod) return false;
  const text = pod.text.replace(new RegExp(`^( *- )${component}$`, 'm'), `$&\n$1--${flag}`);
  node.place(component, { ...pod, text }, pod.placedAt);
  return true;
}

const COREDNS = 'kube-system:deployment:coredns';
const AUTOMATIC_APPROVAL = 'default:clusterrolebinding:kubeadm:node-autoapprove-bootstrap';
const unless = (holds: unknown, loss: string) => (holds ? undefined : loss);

export const CHANGES: Record<string, (world: World, dice: Dice) => Change> = {
  'a new component dies'(world, dice) {
    const component = dice.pick([...COMPONENTS, 'kube-apiserver', 'kube-apiserver'] as const);
    const nodes = dice.pick([world.controlPlane, world.controlPlane, [dice.pick(world.controlPlane)]]);
    const seconds = dice.pick([0, 0, 5, 30, 60]);
    diesForGood(world, nodes, component, seconds);
    return {
      about: `the new ${component} dies after ${seconds} s on ${nodes.map(({ name }) => name).join(', ')}`,
      excuses: OUT_AT_ONCE,
      isCuredByOldManifest: true,
    };
  },

  'a component dies at any version'(world, dice) {
    const [node, component] = [dice.pick(world.controlPlane), dice.pick(COMPONENTS)];
    everySecond(world, () => {
      const program = node.programOf(component);
      if (program) program.exits = 'input/output error';
      return false;
    });
    return {
      about: `${component} on ${node.name} dies at any version`,
      excuses: OUT_AT_ONCE,
      isBeyondRepair: world.controlPlane.length === 1,
    };
  },

  'a disk fills'(world, dice) {
    const node = dice.pick(world.machines.filter(({ running }) => running));
    node.hasFullDisk = true;
    return { about: `the disk of ${node.name} fills` };
  },

  'a manifest is edited'(world, dice) {
    const [node, component] = [dice.pick(world.controlPlane), dice.pick(COMPONENTS)];
    everySecond(world, () => addFlag(node, component, 'edited-by-hand=true'));
    return {
      about: `${component}.yaml is edited on ${node.name}`,
      whatIsLost: () => unless(node.pods.get(component)?.flags.has('edited-by-hand'), 'the edit of the manifest'),
    };
  },

  'an object is edited'({ apiObjects, objects, cloud }, dice) {
    return dice.pick<() => Change>([
      () => {
        const text = () => JSON.stringify(apiObjects.stored.get(COREDNS));
        apiObjects.stored.set(COREDNS, JSON.parse(text().replace('170Mi', '900Mi')));
        return { about: 'CoreDNS gets more memory', whatIsLost: () => unless(/900Mi/.test(text()), "CoreDNS's limit") };
      },
      () => {
        if (!apiObjects.stored.delete(AUTOMATIC_APPROVAL)) throw new Error('The binding was not there to revoke.');
        return {
          about: 'a binding is revoked',
          whatIsLost: () => unless(!apiObjects.stored.has(AUTOMATIC_APPROVAL), 'the removal of the binding'),
        };
      },
      () => {
        objects.configuration += 'clusterName: renamed\n';
        return {
          about: 'kubeadm-config is edited',
          whatIsLost: () =>
            unless(/clusterName: renamed/.test(apiObjects.summary.configuration), "kubeadm-config's edit"),
        };
      },
      () => {
        const group = cloud.group(GROUPS.workers);
        group.max = 9;
        group.suspended.add('AlarmNotification');
        return {
          about: "the workers' group is edited",
          whatIsLost: () => unless(group.max === 9 && group.suspended.has('AlarmNotification'), "the group's edit"),
        };
      },
    ])();
  },

  'an instance goes'(world, dice) {
    const node = dice.pick(world.machines.filter(({ running }) => running));
    world.lose(node);
    return {
      about: `the instance of ${node.name} goes`,
      excuses: node.isControlPlane ? OUT_AT_ONCE : /below its budget/,
      isBeyondRepair: node.isControlPlane && world.controlPlane.length === 1,
    };
  },
};
