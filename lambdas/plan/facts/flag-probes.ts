import { awaitAll, onEachNode } from '../../../core/await-all.ts';
import { groupBy } from '../../../core/grouping.ts';
import { COMPONENTS, type Component } from '../../../core/kubeadm/components.ts';
import { type Flag, flagsToProbe, formatFlag } from '../../../core/kubeadm/flags.ts';
import { kubeletFlags } from '../../../core/kubeadm/kubelet-unit.ts';
import { digestOf } from '../../../core/kubeadm/manifest.ts';
import { encodeList } from '../../../ssm/operations.ts';
import type { Hosts } from '../../clients/run-command/hosts.ts';
import type { ForwardingTest } from './forwarding-tests.ts';
import { findMissingFiles } from './new-files.ts';
import type { GeneratedObjects } from './objects.ts';
import type { ManifestFacts } from './rendered-manifests.ts';

/** The operation's answer. `rejections` maps a flag's index to its error, and is absent if the program could not be run. */
interface ProbeResult {
  rejections?: Record<string, string> | null;
  /** Why the program neither accepted nor rejected the flags. */
  failure?: string;
  admissionPlugins?: string[];
  /** The program that restores a snapshot, if this is an etcd image that lacks it. */
  missingRestorer?: string;
  /** The registry's error, if the image could not be pulled. */
  unavailable?: string;
  wantsCredentials?: boolean;
  pulled?: boolean;
}

/** One run of a target version's program, with the flags that a node will give it. */
interface ProbeRequest {
  node: string;
  component: Component | 'kubelet';
  /** The image, or the kubelet with its version. */
  program: string;
  flags: Flag[];
  /** Where each flag is set. */
  sources: string[];
  /** Probes that differ only in the node's name and address share a key, and run once. */
  key: string;
  send(attempt: string): Promise<ProbeResult>;
}

interface FlagProbe extends ProbeRequest, Omit<ProbeResult, 'rejections'> {
  /** Absent if the program could not be run. */
  rejected?: { flag: Flag; error: string; source?: string }[];
}

/** The rendered manifests, with what the target's programs say of their flags. */
export interface ProbeFacts extends ManifestFacts {
  probes: FlagProbe[];
  missingFiles: { subject: string; message: string }[];
}

/** The last layer, with every fact: also the API objects that kubeadm generates, and the tests of forwarding. */
export interface PlanFacts extends ProbeFacts {
  /** Absent if the hop changes no API object, or no API server is healthy. */
  objects?: GeneratedObjects;
  forwardingTests: ForwardingTest[];
}

const componentProbes = (hosts: Hosts, { controlPlane, laterHops }: ManifestFacts) =>
  [...controlPlane, ...laterHops].flatMap(({ name, host, live, next, nodeConfig }) =>
    COMPONENTS.flatMap((component): ProbeRequest | [] => {
      const manifest = next[component];
      if (!manifest || manifest === live[component]) return [];
      const flags = flagsToProbe(manifest.allFlags);
      const words = flags.map(formatFlag);
      const parameters = {
        CRI_SOCKET: nodeConfig.criSocket ?? '',
        COMPONENTS: component,
        IMAGES: manifest.image,
        WORDS: encodeList(words),
      };
      const source = `the extra arguments of ${component}, in the request's configuration or in kubeadm-config`;
      const commandLine = [manifest.image, ...words].join(' ');
      return {
        node: name,
        component,
        program: manifest.image,
        flags,
        sources: flags.map(() => source),
        key: commandLine.replaceAll(nodeConfig.advertiseAddress, '').replaceAll(`=${name}`, '='),
        send: (attempt) => hosts.run(host, 'probe-image', parameters, attempt),
      };
    }),
  );

/**
 * The upgrade removes this flag from kubeadm-flags.env, from the first version that rejects it, so it is not probed.
 */
const isRemovedByUpgrade = (file: string, [name]: Flag) =>
  file.endsWith('/kubeadm-flags.env') && name === 'pod-infra-container-image';

/**
 * Every kubelet's flags are probed on one control-plane node, so that no worker has to download a kubelet for a plan.
 */
const kubeletProbes = (hosts: Hosts, { controlPlane, kubelets, settings, to }: ManifestFacts) =>
  kubelets.flatMap((node): ProbeRequest | [] => {
    // The last node is busy with kubeadm's API objects.
    const prober = controlPlane.at(-2) ?? controlPlane[0];
    const gates = node.settings
      .filter(({ name }) => name.startsWith('featureGates.'))
      .map(({ name, value, file }) => ({
        file,
        flag: ['feature-gates', `${name.slice('featureGates.'.length)}=${value}`] as Flag,
      }));
    const given = [...gates, ...kubeletFlags(node)]
      .filter(({ file, flag }) => !isRemovedByUpgrade(file, flag))
      .flatMap(({ file, flag }) => flagsToProbe([flag]).map((each) => ({ file, flag: each })))
      .sort((a, b) => Number(b.flag[0] === 'feature-gates') - Number(a.flag[0] === 'feature-gates'));
    const flags = given.map(({ flag }) => flag);
    const parameters = { SOURCE: settings.binaries, VERSION: to, WORDS: encodeList(flags.map(formatFlag)) };
    if (!prober) return [];
    return {
      node: node.name,
      component: 'kubelet',
      program: `kubelet ${to}`,
      flags,
      sources: given.map(({ file }) => file),
      key: flags.map((flag) => (flag[0] === 'feature-gates' ? flag[1] : flag[0])).join(' '),
      send: (attempt) => hosts.run(prober.host, 'probe-kubelet', parameters, attempt),
    };
  });

export async function probeFlags(hosts: Hosts, facts: ManifestFacts): Promise<ProbeFacts> {
  const requests = [...componentProbes(hosts, facts), ...kubeletProbes(hosts, facts)];
  // A node runs one probe at a time, so the probes are spread over the nodes that can run them. The last node is busy already.
  const distinct = [...groupBy(requests, ({ key }) => [key]).values()].flatMap(
    (alike, index) => alike[index % Math.max(1, alike.length - 1)] ?? [],
  );
  const [answered, missingFiles] = await awaitAll([
    onEachNode(distinct, async ({ key, send }) => [key, await send(digestOf(key).slice(0, 12))] as const),
    findMissingFiles(hosts, facts),
  ]);
  const answers = new Map(answered);
  const probes = requests.map((request) => {
    const { rejections, pulled, ...answer } = answers.get(request.key) ?? {};
    const rejected = rejections
      ? request.flags.flatMap((flag, index) =>
          index in rejections ? { flag, error: rejections[index] ?? '', source: request.sources[index] } : [],
        )
      : undefined;
    return { ...request, ...answer, rejected, pulled: pulled && distinct.includes(request) };
  });
  return { ...facts, probes, missingFiles };
}
