import { COMPONENTS, type Component } from '../../../core/kubeadm/components.ts';
import type { Operation, Parameter, ParametersOf } from '../../../ssm/operations.ts';

export const RUN = '0123456789abcdef';
export const STATE = '/var/lib/replank';
export const BACKUP = `${STATE}/backups/20260101T000000Z-${RUN}`;
export const NEXT_BACKUP = `${BACKUP}-2`;
export const MANIFESTS = '/etc/kubernetes/manifests';
export const PKI = '/etc/kubernetes/pki';
export const DATA_DIR = '/var/lib/etcd';
export const VERSION = 'v1.34.1';
export const SOURCE = 'https://releases.test/{version}/{name}';

export interface Command {
  operation: Operation;
  parameters: Partial<Record<Parameter, string>>;
}

const command = <O extends Operation>(operation: O, parameters: ParametersOf<O>): Command => ({
  operation,
  parameters,
});

export const withParameters = ({ operation, parameters }: Command, changes: Command['parameters']): Command => ({
  operation,
  parameters: { ...parameters, ...changes },
});

/** The command as a rollback sends it. Other commands have the fencing number 10. */
export const inRollback = (earlier: Command) => withParameters(earlier, { FENCE: '20', BACK: 'true' });

const release = { SOURCE, VERSION, CONFIG: btoa('kind: ClusterConfiguration\ncertificatesDir: pki\n') };
const member = { DATA_DIR, NAME: 'node', PEERS: 'node=https://127.0.0.1:2380' };

export const PATCHES = '/etc/kubernetes/patches';
export const PATCH = 'etcdzz-replank-1+json.yaml';
const patches = { PATCHES, PATCH_FILES: `${PATCH}:${btoa('[]\n')}` };

export const render = command('render', { ...release, ...patches });
export const repoint = command('repoint', { NAME: 'api.test', OLD_ADDRESS: '10.0.0.1', ADDRESS: '10.0.0.2' });
export const storePatches = command('store-patches', patches);
export const renew = (...names: Component[]) =>
  command('swap', { PKI, UPGRADE: '', RENEW: names.join(' '), REISSUE: 'apiserver', RESTORE: '' });
export const prepull = (KEEP_DAYS = '') => command('prepull', { ...release, KEEP_DAYS });
export const clean = (KEEP_DAYS = '') => command('clean', { KEEP_DAYS });
export const withhold = (...names: Component[]) => command('withhold', { PKI, COMPONENTS: names.join(' ') });
export const upgrade = (...names: Component[]) => command('swap', { PKI, UPGRADE: names.join(' '), RESTORE: '' });
export const restore = (...names: Component[]) => command('swap', { PKI, UPGRADE: '', RESTORE: names.join(' ') });
export const carryBackups = (...names: Component[]) =>
  command('carry-backups', { NEXT_BACKUP, STATIC: COMPONENTS.join(' '), COMPONENTS: names.join(' ') });
export const restartKubelet = command('restart-kubelet', {});
export const upgradeKubelet = command('upgrade-kubelet', { SOURCE, VERSION, PATCHES });
export const restoreKubelet = command('restore-kubelet', {});
export const commit = (OBJECTS: string, ...writes: string[]) =>
  command('commit', { OBJECTS, PATCH: btoa(`${writes.join('\n')}\n`) });
export const storeMerged = (COMPONENTS: Component, text: string) =>
  command('store-merged-manifest', { COMPONENTS, MANIFEST: btoa(text) });
export const snapshot = command('snapshot', {});
export const snapshotMember = command('snapshot-member', {});
export const recoverMember = command('recover-member', { PKI, ...member });
export const makeKey = command('make-key', {});
export const unpackSnapshot = (SHA256: string, SEALED_URL = 'unused') =>
  command('unpack-snapshot', { ...member, SHA256, SEALED_URL, BUMP: '1000' });
export const restoreEtcd = command('restore-etcd', { PKI, DATA_DIR });
