import { groupBy } from '../../../core/grouping.ts';
import { COMPONENTS, type Component } from '../../../core/kubeadm/components.ts';
import { type Flag, probeOf, spelled } from '../../../core/kubeadm/flags.ts';
import { kubeletFlags } from '../../../core/kubeadm/kubelet-unit.ts';
import { digestOf } from '../../../core/kubeadm/manifest.ts';
import { onEach, together } from '../../../core/together.ts';
import { asWords } from '../../../ssm/operations.ts';
import type { Hosts } from '../../clients/run-command/hosts.ts';
import { findMissingFiles } from './new-files.ts';
import type { GeneratedObjects } from './objects.ts';
import type { Rendering } from './rendered-manifests.ts';

interface Answer {
  /** By index. Absent if the program could not be asked. */
  rejections?: Record<string, string> | null;
  failure?: string;
  admissionPlugins?: string[];
  missingRestorer?: string;
  unavailable?: string;
  wantsCredentials?: boolean;
  pulled?: boolean;
}

interface Question {
  node: string;
  component: Component | 'kubelet';
  /** The image, or the kubelet with its version. */
  program: string;
  flags: Flag[];
  sources: string[];
  /** Questions that differ only in a node's own names and addresses have one key, and are asked once. */
  key: string;
  ask(attempt: string): Promise<Answer>;
}

const componentQuestions = (hosts: Hosts, { controlPlane, later }: Rendering) =>
  [...controlPlane, ...later].flatMap(({ name, host, live, next, facts }) =>
    COMPONENTS.flatMap((component): Question[] => {
      const manifest = next[component];
      if (!manifest || manifest === live[component]) return [];
      const flags = probeOf(manifest.allFlags);
      const words = flags.map(spelled);
      const parameters = {
        CRI_SOCKET: facts.criSocket ?? '',
        COMPONENTS: component,
        IMAGES: manifest.image,
        WORDS: asWords(words),
      };
      return [
        {
          node: name,
          component,
          program: manifest.image,
          flags,
          sources: flags.map(
            () => `the extra arguments of ${component}, in the request's configuration or in kubeadm-config`,
          ),
          key: [manifest.image, ...words].join(' ').replaceAll(facts.advertiseAddress, '').replaceAll(`=${name}`, '='),
          ask: (attempt) => hosts.run(host, 'probe-image', parameters, attempt),
        },
      ];
    }),
  );

/** The upgrade takes this one out of the file that kubeadm wrote it to, from the first version on that rejects it. */
const isKubeadmsOwn = (file: string, [name]: Flag) =>
  file.endsWith('/kubeadm-flags.env') && name === 'pod-infra-container-image';

/** One control-plane node answers for all, so that no worker has to download a kubelet for a plan. */
const kubeletQuestions = (hosts: Hosts, { controlPlane, kubelets, settings, to }: Rendering) =>
  kubelets.flatMap((node): Question[] => {
    const asked = controlPlane.at(-1);
    const gates = node.settings
      .filter(({ name }) => name.startsWith('featureGates.'))
      .map(({ name, value, file }) => ({
        file,
        flag: ['feature-gates', `${name.slice('featureGates.'.length)}=${value}`] as Flag,
      }));
    const given = [...gates, ...kubeletFlags(node)]
      .filter(({ file, flag }) => !isKubeadmsOwn(file, flag))
      .flatMap(({ file, flag }) => probeOf([flag]).map((each) => ({ file, flag: each })))
      .sort((a, b) => Number(b.flag[0] === 'feature-gates') - Number(a.flag[0] === 'feature-gates'));
    const flags = given.map(({ flag }) => flag);
    const parameters = { SOURCE: settings.binaries, VERSION: to, WORDS: asWords(flags.map(spelled)) };
    return !asked
      ? []
      : [
          {
            node: node.name,
            component: 'kubelet',
            program: `kubelet ${to}`,
            flags,
            sources: given.map(({ file }) => file),
            key: flags.map((flag) => (flag[0] === 'feature-gates' ? flag[1] : flag[0])).join(' '),
            ask: (attempt) => hosts.run(asked.host, 'probe-kubelet', parameters, attempt),
          },
        ];
  });

/** The rendering, and what the target's programs say to the arguments that they are to get. */
export async function probe(hosts: Hosts, rendering: Rendering) {
  const questions = [...componentQuestions(hosts, rendering), ...kubeletQuestions(hosts, rendering)];
  // A node does one thing at a time, so the nodes that could answer take turns.
  const distinct = [...groupBy(questions, ({ key }) => [key]).values()].flatMap(
    (alike, turn) => alike[turn % alike.length] ?? [],
  );
  const [answered, missingFiles] = await together([
    onEach(distinct, async ({ key, ask }) => [key, await ask(digestOf(key).slice(0, 12))] as const),
    findMissingFiles(hosts, rendering),
  ]);
  const answers = new Map(answered);
  const probes = questions.map((question) => {
    const { rejections, pulled, ...answer } = answers.get(question.key) ?? {};
    const rejected = rejections
      ? question.flags.flatMap((flag, index) =>
          index in rejections ? { flag, said: rejections[index] ?? '', source: question.sources[index] } : [],
        )
      : undefined;
    return { ...question, ...answer, rejected, pulled: pulled && distinct.includes(question) };
  });
  return { ...rendering, probes, missingFiles };
}
export type Probing = Awaited<ReturnType<typeof probe>> & { objects?: GeneratedObjects };
