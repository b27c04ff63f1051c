import { BACKUP, DATA_DIR, MANIFESTS, STATE } from './commands.ts';
import type { TemporaryNode } from './temporary-node.ts';

/** Files that comparisons ignore: processes, logs, files in memory, spare files, locks, and a manifest with a random name in it. */
const INCIDENTAL = /^\/(proc|var\/log|run\/replank)\/|\/\.replank-reserve\/|\/lock$|\/unpacker\.yaml$/;

/** The no-writes proof holds a time, which differs between runs, so only its validity is compared. */
function proofOf(node: TemporaryNode) {
  const { mtimeNs } = node.stat(MANIFESTS);
  const second = new Date(Number(mtimeNs / 1_000_000n)).toISOString().slice(0, 19).replace('T', ' ');
  return node.read(`${BACKUP}/proof`)?.startsWith(`${second}.${String(mtimeNs).slice(-9)}`) ? 'holds' : 'broken';
}

/** Each file's mode and content. */
export function filesOf(node: TemporaryNode, ...ignored: RegExp[]) {
  const paths = node.paths().filter((path) => ![INCIDENTAL, ...ignored].some((pattern) => pattern.test(path)));
  const contentOf = (path: string) => (path === `${BACKUP}/proof` ? proofOf(node) : node.read(path));
  return Object.fromEntries(paths.map((path) => [path, `${node.stat(path).mode.toString(8)} ${contentOf(path)}`]));
}

/** The backups, snapshots and saved objects that are complete, with their times, so that even an identical rewrite shows. */
export function backupsOf(node: TemporaryNode) {
  const isComplete = (path: string) => {
    const [, folder, component] = /^(.*)\/credentials\/([^/]+)\//.exec(path) ?? [];
    return !component || node.read(`${folder}/manifests/${component}.yaml`) !== undefined;
  };
  const paths = node
    .paths()
    .filter((path) => path.startsWith(`${STATE}/backups/`) && isComplete(path))
    .filter(
      (path) =>
        !/\.draft|\/\.replank-|\/withheld\/|\/(proof|renewed|kubelet-upgraded|moving-data|unpacker\.yaml)$/.test(path),
    );
  return Object.fromEntries(paths.map((path) => [path, `${node.stat(path).mtimeNs} ${node.read(path)}`]));
}

/** Every etcd database in the data folder, whether in use, unpacked or set aside. */
export const databasesOf = (node: TemporaryNode) =>
  node
    .paths(DATA_DIR)
    .filter((path) => path.endsWith('/snap/db'))
    .map((path) => node.read(path));
