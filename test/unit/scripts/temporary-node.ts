import {
  existsSync,
  mkdirSync,
  mkdtempSync,
  readdirSync,
  readFileSync,
  rmSync,
  utimesSync,
  writeFileSync,
} from 'node:fs';
import { tmpdir } from 'node:os';
import { dirname, join } from 'node:path';
import { execaSync } from 'execa';
import { documentContent } from '../../../cdk/documents.ts';
import { scriptFor } from '../../../local/services/run-command.ts';

const RUN = '0123456789abcdef';
const BACKUP = `/var/lib/replank/backups/20260101T000000Z-${RUN}`;
const STAGING = `/var/lib/replank/staging/${RUN}`;
const MANIFESTS = '/etc/kubernetes/manifests';
const FILE_OPERATIONS = ['cp', 'mv', 'rm', 'mkdir', 'touch', 'chmod', 'sync'];

export interface Swap {
  direction: 'UPGRADE' | 'RESTORE';
  id?: string;
  fence?: number;
  expires?: number;
  /** The script is killed in place of its nth file operation. */
  killAt?: number;
}

/**
 * A folder that stands in for a node's root, with a scheduler's manifest and kubeconfig in it. The real swap document
 * runs there with its paths moved, no kubelet and no systemd. `mutate` edits the script first.
 */
export class TemporaryNode {
  private readonly root = mkdtempSync(join(tmpdir(), 'replank-node-'));

  constructor(private readonly mutate = (script: string) => script) {
    // Each file operation counts down, and the one that reaches zero kills the whole script.
    const tripwire = `read -r left < ${this.root}/fuse; echo $((left - 1)) > ${this.root}/fuse; [ "$left" != 1 ] || kill -KILL 0`;
    const program = (path: string, text: string) => this.write(path, `#!/bin/sh\n${text}\n`);
    for (const name of FILE_OPERATIONS)
      program(`/stubs/${name}`, `${tripwire}\n${name === 'sync' ? '' : `exec /bin/${name} "$@"`}`);
    program('/stubs/pgrep', 'exit 1');
    program(
      '/stubs/systemctl',
      `case "$*" in *is-active*) [ -e ${this.root}/armed ];; enable*) : > ${this.root}/armed;; disable*) /bin/rm -f ${this.root}/armed;; esac`,
    );
    // A renewal is not atomic either.
    const credential = `${this.root}/etc/kubernetes/scheduler.conf`;
    program(`${STAGING}/bin/kubeadm`, `echo torn > ${credential}\n${tripwire}\necho renewed > ${credential}`);
    this.write(`${STAGING}/manifests/kube-scheduler.yaml`, 'new\n');
    this.write(`${MANIFESTS}/kube-scheduler.yaml`, 'old\n');
    this.write('/etc/kubernetes/scheduler.conf', 'original\n');
    mkdirSync(`${this.root}/etc/systemd/system`, { recursive: true });
  }

  private write(path: string, text: string) {
    mkdirSync(dirname(this.root + path), { recursive: true });
    writeFileSync(this.root + path, text, { mode: 0o755 });
  }

  private read(path: string) {
    return existsSync(this.root + path) ? readFileSync(this.root + path, 'utf8').trim() : undefined;
  }

  /** In a session of its own, so that the tripwire's `kill 0` reaches nothing else. */
  private run(script: string, killAt = 0) {
    this.write('/fuse', `${killAt}\n`);
    const { exitCode, stderr } = execaSync('setsid', ['--wait', 'sh'], { input: script, reject: false });
    return { exitCode, stderr, wasKilled: killAt > 0 && Number(this.read('/fuse')) <= 0 };
  }

  swap({
    direction,
    id = direction.toLowerCase(),
    fence = direction === 'UPGRADE' ? 10 : 20,
    expires = 9_999_999_999,
    killAt,
  }: Swap) {
    const parameters = {
      RUN,
      BACKUP,
      PKI: '/etc/kubernetes/pki',
      OPERATION: id,
      FENCE: `${fence}`,
      EXPIRES: `${expires}`,
    };
    const { script } = scriptFor(documentContent('swap', []), { ...parameters, [direction]: 'kube-scheduler' });
    const moved = script
      .replace(/\/(etc|var|run)\//g, `${this.root}$&`)
      .replace(' PATH=/usr', ` PATH=${this.root}/stubs:/usr`);
    return this.run(this.mutate(moved), killAt);
  }

  /** Fires the guard's timer, if it is armed, after this long without a word from replank. */
  silence(seconds: number) {
    const guard = `${this.root}/var/lib/replank/guard`;
    if (this.read('/armed') === undefined) return;
    const then = new Date(Date.now() - seconds * 1000);
    utimesSync(`${guard}/heard-from-${RUN}`, then, then);
    this.run(`bash ${guard}/guard.sh`);
  }

  get state() {
    return {
      manifest: this.read(`${MANIFESTS}/kube-scheduler.yaml`),
      credential: this.read('/etc/kubernetes/scheduler.conf'),
      /** Other files that the kubelet would load. */
      strays: readdirSync(this.root + MANIFESTS).filter((name) => !/^\.|^kube-scheduler\.yaml$/.test(name)),
    };
  }

  get backup() {
    return this.read(`${BACKUP}/manifests/kube-scheduler.yaml`);
  }

  remove() {
    rmSync(this.root, { recursive: true });
  }
}
