import { execFileSync, spawnSync } from 'node:child_process';
import { createHash } from 'node:crypto';
import * as fs from 'node:fs';
import { tmpdir } from 'node:os';
import { dirname, join } from 'node:path';
import { documentContent } from '../../../cdk/documents.ts';
import { COMPONENTS, type Component } from '../../../core/kubeadm/components.ts';
import { scriptFor } from '../../../local/services/run-command.ts';
import { MODES, OPERATIONS, ssmName } from '../../../ssm/operations.ts';
import { BACKUP, type Command, DATA_DIR, MANIFESTS, RUN, SOURCE, STATE } from './commands.ts';
import { initialFiles, programOf, STUBS } from './initial-files.ts';
import { movePaths } from './moved-paths.ts';

/** The only real programs that a script can find. With the full PATH, upgrade-kubelet would replace the real kubectl. */
const REAL_PROGRAMS =
  'base64 bash cat chmod chown cp cut date dirname env flock head ln mkdir mv od openssl readlink rm setsid sh sha256sum split stat tail timeout touch tr truncate uname';
/** Above the highest PID that Linux assigns, so that a script's `kill` can reach no real process. */
const FIRST_PID = 5_000_000;
const UNITS = '/etc/systemd/system';

function locate(program: string) {
  const path = process.env.PATH?.split(':')
    .map((folder) => join(folder, program))
    .find(fs.existsSync);
  if (!path) throw new Error(`These tests need ${program}.`);
  return path;
}

export function scriptOf(command: Command) {
  const OPERATION = createHash('sha256').update(JSON.stringify(command)).digest('hex').slice(0, 12);
  const defaults = { RUN, BACKUP, OPERATION, FENCE: '10', EXPIRES: '9999999999', CALLER_KEY: '', BACK: '' };
  const ofMode = MODES[OPERATIONS[command.operation].mode].map((name) => [name, defaults[name]] as const);
  const given = [...ofMode, ...Object.entries(command.parameters)].map(([name, value]) => [ssmName(name), value]);
  return scriptFor(documentContent(command.operation, [SOURCE]), Object.fromEntries(given)).script;
}

/** A temporary folder that acts as a node's root. The real documents run against it, with their paths rewritten. */
export class TemporaryNode {
  private readonly home = fs.realpathSync(fs.mkdtempSync(join(tmpdir(), 'replank-node-')));
  readonly root = `${this.home}/root`;

  /** `mutate` edits each script first. */
  constructor(private readonly mutate = (script: string) => script) {
    for (const [path, text] of Object.entries(initialFiles(this.root))) this.write(path, text);
    fs.mkdirSync(`${this.root}${UNITS}/timers.target.wants`, { recursive: true });
    fs.mkdirSync(`${this.home}/programs`);
    for (const name of REAL_PROGRAMS.split(' ')) fs.symlinkSync(locate(name), `${this.home}/programs/${name}`);
    fs.symlinkSync('../programs', `${this.root}/bin`);
    this.startProcesses(...COMPONENTS);
  }

  write(path: string, content: string | Buffer) {
    fs.mkdirSync(dirname(this.root + path), { recursive: true });
    fs.writeFileSync(this.root + path, content, { mode: path.startsWith('/usr/bin/') ? 0o755 : 0o644 });
  }

  read(path: string) {
    return fs.existsSync(this.root + path) ? fs.readFileSync(this.root + path, 'latin1') : undefined;
  }

  delete(path: string) {
    fs.rmSync(this.root + path, { recursive: true, force: true });
  }

  age(path: string, seconds: number) {
    const then = new Date(fs.statSync(this.root + path).mtimeMs - seconds * 1000);
    fs.utimesSync(this.root + path, then, then);
  }

  stat(path: string) {
    return fs.statSync(this.root + path, { bigint: true });
  }

  paths(folder = ''): string[] {
    return fs.readdirSync(this.root + folder, { withFileTypes: true }).flatMap((entry) => {
      const path = `${folder}/${entry.name}`;
      if (entry.isDirectory()) return this.paths(path);
      return entry.isFile() ? [path] : [];
    });
  }

  /** Each fake process runs until its manifest is removed. */
  startProcesses(...components: Component[]) {
    for (const component of components) {
      const index = COMPONENTS.indexOf(component);
      const [folder, hash] = [`/proc/${FIRST_PID + index}`, `${index}`.repeat(32)];
      this.delete(folder);
      this.write(`${folder}/cmdline`, `${component}\0--data-dir=${DATA_DIR}\0--advertise-address=127.0.0.1\0`);
      this.write(`${folder}/cgroup`, `0::/kubepods/pod${hash}\n`);
      fs.symlinkSync('../..', `${this.root}${folder}/root`);
      this.write(`/var/log/pods/kube-system_${component}-node_${hash}/${component}/0.log`, '');
    }
  }

  /** With `hasOwnRoot`, the kubelet runs inside a workload, such as kind. */
  startKubelet(flags: string[], hasOwnRoot = false) {
    const folder = `/proc/${FIRST_PID + 10 + Number(hasOwnRoot)}`;
    this.write(`${folder}/cmdline`, ['/usr/bin/kubelet', '--kubeconfig=kubelet.conf', ...flags, ''].join('\0'));
    fs.symlinkSync(hasOwnRoot ? '.' : '../..', `${this.root}${folder}/root`);
  }

  /** The real location of a path on the node, for use in a file's content. */
  resolve(path: string) {
    return this.root + path;
  }

  reboot() {
    this.delete('/proc');
    for (const path of this.paths('/run')) this.delete(path);
  }

  fillDisk() {
    fs.writeFileSync(`${this.home}/full`, '');
  }

  /** Installs a stub in the node's /usr/bin under each of these names. */
  install(stub: string, ...names: string[]) {
    for (const name of names) this.write(`/usr/bin/${name}`, programOf(this.root, stub));
  }

  lacksManifest(component: Component) {
    return this.read(`${MANIFESTS}/${component}.yaml`) === undefined;
  }

  get isWatchdogArmed() {
    return this.read(`${UNITS}/timers.target.wants/replank-guard.timer`) !== undefined;
  }

  /** Runs the script in a new session, so that the `kill 0` in kill-point.sh reaches no other process. */
  private execute(script: string, killAt = 0) {
    fs.writeFileSync(`${this.home}/countdown`, `${killAt}\n`);
    fs.writeFileSync(`${this.home}/operations`, '');
    const { status, stdout, stderr, error } = spawnSync('setsid', ['--wait', 'sh'], {
      input: script,
      encoding: 'utf8',
      cwd: this.root,
      env: {
        PATH: `${this.root}/bin`,
        ROOT: this.root,
        TMPDIR: this.home,
        TZ: 'UTC',
        BASH_ENV: `${STUBS}/programs.sh`,
      },
    });
    if (error) throw error;
    const escaped = this.read('/../escape');
    if (escaped) throw new Error(`Stopped before it left the temporary root: ${escaped}`);
    const operations = fs.readFileSync(`${this.home}/operations`, 'utf8').split('\n').slice(0, -1);
    return { exitCode: status, stdout, stderr, operations };
  }

  /** With `killAt`, the script is killed just before its nth file operation. */
  send(command: Command, killAt?: number) {
    return this.execute(movePaths(this.mutate(scriptOf(command)), this.root), killAt);
  }

  /** Sends commands that have to succeed, and returns the last command's answer. */
  run(...commands: Command[]) {
    let answer = '';
    for (const command of commands) {
      const { exitCode, stdout, stderr } = this.send(command);
      if (exitCode !== 0) throw new Error(`${command.operation} exited with ${exitCode}: ${stderr}`);
      answer = stdout;
    }
    return answer;
  }

  /** Lets this many more seconds pass without a command, and fires the watchdog's timer if it is armed. */
  staySilentFor(seconds: number) {
    if (!this.isWatchdogArmed) return;
    this.age(`${STATE}/guard/heard-from-${RUN}`, seconds);
    const start = this.read(`${UNITS}/replank-guard.service`)?.match(/^ExecStart=(.*)$/m)?.[1];
    const { exitCode, stderr } = this.execute(start ?? 'false');
    if (exitCode !== 0) throw new Error(`The watchdog exited with ${exitCode}: ${stderr}`);
  }

  /** Returns a function that restores the present files. `cp -a` keeps the nanoseconds that the no-writes proof needs. */
  checkpoint() {
    const copy = `${fs.mkdtempSync(`${this.home}/checkpoint-`)}/root`;
    execFileSync('cp', ['-a', this.root, copy]);
    return () => {
      fs.rmSync(this.root, { recursive: true });
      execFileSync('cp', ['-a', copy, this.root]);
    };
  }

  remove() {
    fs.rmSync(this.home, { recursive: true });
  }
}

export function onNode<T>(test: (node: TemporaryNode) => T, mutate?: (script: string) => string) {
  const node = new TemporaryNode(mutate);
  try {
    return test(node);
  } finally {
    node.remove();
  }
}

/** The scripts are for Linux nodes, and need its flock, setsid and GNU programs. */
export const IS_LINUX = process.platform === 'linux';
