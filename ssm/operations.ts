import * as z from 'zod';
import { base64 } from '../core/base64.ts';
import { Certificates } from '../core/kubeadm/certificates.ts';
import { Component, ObjectGroup } from '../core/kubeadm/components.ts';
import { ComponentStatus } from '../core/policy/component-status.ts';
import { RehearsalReport } from '../core/rehearsal/report.ts';
import { ReportedHostFacts } from '../core/run/host-facts.ts';
import { EtcdAnswers, ImageProbe, lines, Probe } from './answers.ts';

const COMPONENT_LIST = '^((etcd|kube-apiserver|kube-controller-manager|kube-scheduler) ?){0,4}$';

const BACKUP_FOLDER = '^/var/lib/replank/backups/[0-9]{8}T[0-9]{6}Z-[0-9a-f]{16}(-[0-9]{1,4})?$';
const FOLDER = '^(/[A-Za-z0-9_.-]+)+/?$';

/**
 * The pattern of each parameter. SSM pastes a value into the script between single quotes, so no pattern admits a
 * quote or a line break. SOURCE has no pattern: it is one of the values that were fixed at deploy time.
 */
export const PARAMETERS = {
  RUN: '^[0-9a-f]{16}$',
  /** The id under which the node stores the result, so that a repeated command does not run again. */
  OPERATION: '^[a-z0-9-]{1,64}$',
  /** The Unix time after which the node refuses the command. */
  EXPIRES: '^[1-9][0-9]{9}$',
  FENCE: '^[1-9][0-9]{0,11}$',
  BACKUP: BACKUP_FOLDER,
  NEXT_BACKUP: BACKUP_FOLDER,
  PKI: FOLDER,
  DATA_DIR: FOLDER,
  PATCHES: FOLDER,
  PATCH_FILES: '^[A-Za-z0-9+/=:. -]*$',
  CALLER_KEY: '^[A-Za-z0-9+/=]*$',
  /** Set during a rollback. */
  BACK: '^(true)?$',
  /** Every document has this parameter, and exits at once if it is set. */
  DRY_RUN: '^(true)?$',
  /** Set when the command takes a node that the run has already upgraded back to its earlier version. */
  EARLIER: '^(true)?$',
  /** The components that are left alone, with no error, if somebody has changed their manifests. */
  OPTIONAL: COMPONENT_LIST,
  /** A file is overwritten only if it has one of these digests. An empty list allows any content. */
  KNOWN: '^([0-9a-f]{64} ?)*$',
  OFFSET: '^(0|[1-9][0-9]{0,8})$',
  MANIFEST: '^[A-Za-z0-9+/=:]*$',
  LIST: '^[A-Za-z0-9+/=]+$',
  /** A subfolder of the staging folder to render in, so that the manifests staged for the swap are not replaced. */
  ASIDE: '^(current|v1\\.[0-9]{1,3}\\.[0-9]{1,3})?$',
  MINOR: '^v1\\.[0-9]{1,3}$',
  /** Set if a rehearsal is to have a copy of etcd's data. */
  WITH_DATA: '^(true)?$',
  /** A list of arguments or paths, as `encodeList` writes it. */
  WORDS: '^[A-Za-z0-9+/=:]*$',
  RENEW: COMPONENT_LIST,
  /** The certificate to issue from scratch and not renew, because its subject alternative names change. */
  REISSUE: '^(apiserver)?$',
  VERSION: '^v1\\.[0-9]{1,3}\\.[0-9]{1,3}$',
  /** How a joining node's programs are compared with VERSION. By default they must have exactly that version. */
  VERSION_CHECK: '^(minor|earlier|none)?$',
  /** The node's own kubeadm is used if it has VERSION, so that nothing is downloaded. */
  INSTALLED: '^(true)?$',
  /** The version that the node asks its package manager or the source of binaries for, if any. */
  PACKAGE_VERSION: '^(v1\\.[0-9]{1,3}\\.[0-9]{1,3})?$',
  SOURCE: undefined,
  CONFIG: '^[A-Za-z0-9+/=:]+$',
  COMPONENTS: COMPONENT_LIST,
  /** The components that run as static pods on the node. */
  STATIC: COMPONENT_LIST,
  COMPONENT: '^kube-(apiserver|controller-manager|scheduler)$',
  POD: '^[A-Za-z0-9+/=:]+$',
  PATCH: '^[A-Za-z0-9+/=:]+$',
  NODES: '^(control-plane|workers)$',
  PEER_URL: '^https?://[A-Za-z0-9.:\\[\\]-]+$',
  SEALED_CA: '^[A-Za-z0-9+/= ]+$',
  UPGRADE: COMPONENT_LIST,
  RESTORE: COMPONENT_LIST,
  /** Answer as soon as the API server has closed its listener, without waiting for the process to exit. */
  EARLY: '^(true)?$',
  /** The command is deferred unless these components are healthy, at AFTER_VERSION if that is set. */
  AFTER: COMPONENT_LIST,
  AFTER_VERSION: '^([0-9]+\\.[0-9]+\\.[0-9]+)?$',
  WATCH_SECONDS: '^(0|[1-9][0-9]?)$',
  ENDPOINTS: '^(https?://[A-Za-z0-9.:\\[\\]-]+ ?)+$',
  HTTP_URLS: '^(https?://[A-Za-z0-9.:\\[\\]-]+/? ?)*$',
  MEMBER: '^[0-9]{1,20}$',
  URL: '^https?://[A-Za-z0-9._~:/?&=%+-]+$',
  SHA256: '^[A-Za-z0-9+/]{43}=$',
  OBJECTS: '^(configuration|kube-proxy|coredns)$',
  IMAGES: '^[A-Za-z0-9._:/@ -]+$',
  /** The image that unpacks a snapshot, if not that of the node's etcd. */
  RESTORE_IMAGE: '^[A-Za-z0-9._:/@-]*$',
  CRI_SOCKET: '^(unix://(/[A-Za-z0-9_.-]+)+)?$',
  KEEP_DAYS: '^([1-9][0-9]{0,3})?$',
  /** Set for a run that changed nothing, and so has no use for its backup folder. */
  REMOVE_BACKUP: '^(true)?$',
  /** The encrypted bootstrap token and certificate key. A "sealed" value is encrypted for the key of `make-key`. */
  SEALED: '^[A-Za-z0-9+/=]+$',
  PUBLIC_KEY: '^[A-Za-z0-9+/=]+$',
  /** The SHA-256 of the cluster CA's public key, which kubeadm join verifies. */
  AUTHORITY: '^[0-9a-f]{64}$',
  ENDPOINT: '^[A-Za-z0-9.:\\[\\]-]+$',
  /** The other nodes' API servers, each as address:port, in the order in which to try them. */
  OTHER_ENDPOINTS: '^([0-9.]+:[0-9]{1,5} ?)+$',
  PORT: '^[1-9][0-9]{0,4}$',
  /** A range of source ports. */
  PORTS: '^([0-9]{1,5}-[0-9]{1,5})?$',
  /** The node is out of service, and a new kubelet is expected to restart its static pods. */
  STOP_API_SERVER: '^(true)?$',
  /** The node has to be forwarding its API traffic before its API server stops. */
  FORWARDING: '^(true)?$',
  ADDRESS: '^[0-9a-f.:]*$',
  OLD_ADDRESS: '^[0-9a-f.:]*$',
  SEALED_URL: '^[A-Za-z0-9+/= ]+$',
  NAME: '^[A-Za-z0-9_.-]+$',
  PEERS: '^[A-Za-z0-9_.=:/,\\[\\]-]+$',
  /** How many revisions a restored etcd skips. */
  BUMP: '^[1-9][0-9]{0,14}$',
} as const;
export type Parameter = keyof typeof PARAMETERS;

/** These parameters carry manifests, flags or kubeadm's configuration, any of which may hold a password. */
export const isEncrypted = (parameter: string) =>
  ['CONFIG', 'WORDS', 'PATCH_FILES', 'POD', 'PATCH', 'MANIFEST'].includes(parameter);

/** The parameters that every operation of a mode carries. */
export const MODES = {
  /** Short and harmless to repeat. The node stores no result. */
  observation: ['RUN', 'CALLER_KEY'],
  /** Writes only to the run's own staging folder, and runs once. */
  preparation: ['RUN', 'CALLER_KEY', 'OPERATION', 'EXPIRES'],
  /** Like a preparation, but runs beside those, and once for each set of images that its tags have named. */
  rehearsal: ['RUN', 'CALLER_KEY', 'OPERATION', 'EXPIRES'],
  /** Writes only to the run's own backup folder, and runs once. It obeys the fence, but does not raise it or take the node's lock. */
  backup: ['RUN', 'CALLER_KEY', 'OPERATION', 'EXPIRES', 'FENCE', 'BACKUP'],
  /** Takes the node's lock, is fenced, and runs once. */
  change: ['RUN', 'CALLER_KEY', 'OPERATION', 'EXPIRES', 'FENCE', 'BACKUP', 'BACK'],
} as const satisfies Record<string, Parameter[]>;

const Nothing = z.object({});
/** The API server that gets the forwarded connections, or else why none does. */
const Forwarding = z.object({ peer: z.string(), refusal: z.string() });
const Snapshot = z.object({ path: z.string(), bytes: z.int(), sha256: z.string() });

const operation = <const P extends Parameter[], R extends z.ZodType>(
  mode: keyof typeof MODES,
  parameters: P,
  result: R,
) => ({ mode, parameters, result });

/** Everything that replank can do on a node. Each is an SSM document, made from the script of the same name. */
export const OPERATIONS = {
  'read-key': operation('observation', [], z.object({ publicKey: z.string() })),
  'read-answer': operation('observation', ['NAME', 'OFFSET'], z.string()),
  /** The result maps each digest to the manifest's text. */
  'read-manifests': operation('observation', ['COMPONENTS', 'KNOWN'], z.record(z.string(), z.string())),
  'read-objects': operation('observation', ['LIST'], z.object({ found: z.array(z.unknown()) })),
  'try-objects': operation('observation', ['PATCH'], z.object({ refusal: z.string() })),
  'render-objects': operation(
    'preparation',
    ['SOURCE', 'VERSION', 'CONFIG', 'PATCHES', 'ASIDE'],
    z.record(ObjectGroup, z.union([z.object({ output: z.string() }), z.object({ error: z.string() })])),
  ),
  'store-merged-manifest': operation('change', ['COMPONENTS', 'MANIFEST'], Nothing),
  inspect: operation(
    'observation',
    [],
    z.object({
      manifests: z.record(Component, z.string().nullable()),
      healthy: z.record(Component, z.boolean()),
      criSocket: z.string(),
      hostNames: lines,
      isAdminForbidden: z.boolean().default(false),
      /** The name of the program that restores snapshots, if etcd's image lacks that program. */
      missingRestorer: z.string().default(''),
    }),
  ),
  examine: operation('observation', ['SOURCE', 'CONFIG', 'PATCHES', 'KEEP_DAYS', 'PACKAGE_VERSION'], ReportedHostFacts),
  'read-certificates': operation('observation', ['PKI'], Certificates),
  'read-deprecations': operation(
    'observation',
    [],
    z.object({ answered: z.boolean(), series: lines, alphaGates: lines }),
  ),
  'find-files': operation('observation', ['WORDS', 'PATCHES'], z.record(z.string(), z.string())),
  'read-kubelet-log': operation('observation', [], z.object({ log: z.string() })),
  'find-release': operation('preparation', ['SOURCE', 'MINOR'], z.object({ offered: lines })),
  'probe-image': operation('preparation', ['CRI_SOCKET', 'COMPONENTS', 'IMAGES', 'WORDS'], ImageProbe),
  'probe-kubelet': operation('preparation', ['SOURCE', 'VERSION', 'WORDS'], Probe),
  rehearse: operation('rehearsal', ['CRI_SOCKET', 'WORDS', 'WITH_DATA'], RehearsalReport),
  /** Reports the status of control-plane components. */
  witness: operation('observation', ['COMPONENTS', 'WATCH_SECONDS'], z.partialRecord(Component, ComponentStatus)),
  'etcd-status': operation('observation', ['PKI', 'ENDPOINTS'], z.record(z.string(), EtcdAnswers.nullable())),
  'external-etcd-status': operation('observation', ['HTTP_URLS'], z.record(z.string(), EtcdAnswers.nullable())),
  clean: operation('observation', ['KEEP_DAYS', 'REMOVE_BACKUP'], Nothing),
  render: operation(
    'preparation',
    ['SOURCE', 'VERSION', 'CONFIG', 'PATCHES', 'PATCH_FILES', 'ASIDE', 'INSTALLED'],
    z.object({ manifests: z.record(Component, z.string().nullable()), images: lines, etcdObjection: z.string() }),
  ),
  prepull: operation('preparation', ['SOURCE', 'VERSION', 'CONFIG', 'KEEP_DAYS'], z.object({ refusal: z.string() })),
  'start-pullers': operation('change', ['NODES', 'IMAGES'], Nothing),
  'remove-pullers': operation('change', [], Nothing),
  'ensure-images': operation('preparation', ['CRI_SOCKET', 'IMAGES'], z.object({ pulled: lines })),
  'make-key': operation('preparation', [], z.object({ publicKey: z.string() })),
  'carry-backups': operation('change', ['NEXT_BACKUP', 'STATIC', 'COMPONENTS'], Nothing),
  snapshot: operation('backup', [], Snapshot),
  'snapshot-external': operation('backup', ['HTTP_URLS'], Snapshot),
  'upload-snapshot': operation('backup', ['URL', 'SHA256'], Nothing),
  'snapshot-member': operation('change', [], Nothing),
  'recover-member': operation('change', ['PKI', 'DATA_DIR', 'NAME', 'PEERS', 'RESTORE_IMAGE'], Nothing),
  'unpack-snapshot': operation(
    'change',
    ['SEALED_URL', 'SHA256', 'DATA_DIR', 'NAME', 'PEERS', 'BUMP', 'RESTORE_IMAGE'],
    z.object({ downloaded: z.boolean() }),
  ),
  'restore-etcd': operation('change', ['PKI', 'DATA_DIR'], Nothing),
  'move-leader': operation('change', ['MEMBER'], z.object({ leader: z.string() })),
  'update-member': operation('change', ['PKI', 'ENDPOINTS', 'MEMBER', 'PEER_URL'], Nothing),
  'share-etcd-ca': operation('change', ['PKI', 'PUBLIC_KEY'], z.object({ sealed: z.string() })),
  'issue-etcd-certificates': operation('change', ['PKI', 'SEALED_CA'], Nothing),
  'renew-credentials': operation('change', ['PKI', 'COMPONENTS'], Nothing),
  /** This operation starts, and the next stops, a temporary static pod for a self-hosted component. */
  'raise-stand-in': operation('change', ['COMPONENT', 'POD'], Nothing),
  'dismiss-stand-in': operation('change', ['PKI', 'COMPONENT'], Nothing),
  'patch-daemon-set': operation('change', ['COMPONENT', 'PATCH'], Nothing),
  'test-forwarding': operation('observation', ['PKI', 'ENDPOINT', 'OTHER_ENDPOINTS', 'ADDRESS', 'PORTS'], Forwarding),
  'probe-forwarding': operation(
    'observation',
    ['PKI', 'ENDPOINT', 'ADDRESS', 'PORTS'],
    z.object({ answeredBy: z.string() }),
  ),
  'start-forwarding': operation('change', ['PKI', 'ENDPOINT', 'OTHER_ENDPOINTS'], Forwarding),
  'stop-forwarding': operation('change', ['AFTER'], Nothing),
  /** Stops static pods by removing their manifests. */
  withhold: operation(
    'change',
    ['PKI', 'COMPONENTS', 'EARLY', 'KNOWN', 'OPTIONAL', 'FORWARDING'],
    z.object({ leftAlone: z.string().optional() }),
  ),
  swap: operation(
    'change',
    ['PKI', 'UPGRADE', 'RENEW', 'REISSUE', 'RESTORE', 'AFTER', 'AFTER_VERSION', 'KNOWN'],
    Nothing,
  ),
  'restart-kubelet': operation('change', ['AFTER'], Nothing),
  'store-patches': operation('change', ['PATCHES', 'PATCH_FILES'], Nothing),
  /** Writes kubeadm's configuration or an add-on to the API. */
  commit: operation('change', ['OBJECTS', 'PATCH'], z.object({ refusal: z.string() })),
  'upgrade-kubelet': operation(
    'change',
    ['SOURCE', 'VERSION', 'PATCHES', 'KNOWN', 'STOP_API_SERVER', 'FORWARDING'],
    Nothing,
  ),
  'restore-kubelet': operation('change', ['EARLIER', 'STOP_API_SERVER', 'FORWARDING'], Nothing),
  /** Creates a join token. */
  invite: operation(
    'change',
    ['PKI', 'PUBLIC_KEY', 'ADDRESS'],
    z.object({ sealed: z.string(), authority: z.string() }),
  ),
  join: operation(
    'change',
    ['VERSION', 'VERSION_CHECK', 'PATCHES', 'SEALED', 'AUTHORITY', 'ENDPOINT', 'ADDRESS', 'PORT'],
    Nothing,
  ),
  /** Updates the hosts file. */
  repoint: operation('change', ['NAME', 'OLD_ADDRESS', 'ADDRESS'], Nothing),
  'remove-member': operation('change', ['MEMBER'], Nothing),
  reset: operation('change', [], Nothing),
};

/** The exit code of an operation whose components in AFTER were not healthy yet. The node has stored no result. */
export const DEFERRED = 75;

/** The exit code of an operation whose parameters were encrypted for a key that the node no longer has. */
export const WRONG_KEY = 76;

export type Operation = keyof typeof OPERATIONS;

/** The operations whose answers are always encrypted. Errors and log lines are encrypted for every operation. */
export const CONFIDENTIAL: Operation[] = [
  'inspect',
  'examine',
  'render',
  'render-objects',
  'read-objects',
  'try-objects',
  'read-manifests',
  'probe-image',
  'probe-kubelet',
  'rehearse',
  'prepull',
  'commit',
];

/** The operations that encrypted parameters and answers need. Every stage that reaches nodes may send them. */
export const ENCRYPTION_OPERATIONS: Operation[] = ['read-key', 'read-answer'];

/** The parameters that a caller may omit. Their patterns admit an empty value, which is the default. */
type Optional =
  | 'PATCH_FILES'
  | 'ASIDE'
  | 'RENEW'
  | 'REISSUE'
  | 'EARLY'
  | 'AFTER'
  | 'AFTER_VERSION'
  | 'KNOWN'
  | 'EARLIER'
  | 'VERSION_CHECK'
  | 'INSTALLED'
  | 'REMOVE_BACKUP'
  | 'RESTORE_IMAGE'
  | 'ADDRESS'
  | 'PORTS'
  | 'STOP_API_SERVER'
  | 'FORWARDING'
  | 'OPTIONAL';
type NamesOf<O extends Operation> = (typeof OPERATIONS)[O]['parameters'][number];
export type ParametersOf<O extends Operation> = Record<Exclude<NamesOf<O>, Optional>, string> &
  Partial<Record<Extract<NamesOf<O>, Optional>, string>>;
export type ResultOf<O extends Operation> = z.infer<(typeof OPERATIONS)[O]['result']>;

/** The Lambda environment variable that holds the name of an operation's document. */
export const documentVariable = (name: Operation) => `DOCUMENT_${name.toUpperCase().replaceAll('-', '_')}`;

/** Ends each item with a zero byte, and encodes the whole list in base64. */
export const encodeList = (words: string[]) => base64(words.map((word) => `${word}\0`).join(''));

/** SSM allows only letters and digits in a parameter's name. */
export const ssmName = (parameter: string) => parameter.replaceAll('_', '');
