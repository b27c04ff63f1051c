import { spawnSync } from 'node:child_process';
import { readFileSync } from 'node:fs';
import { describe, expect, it } from 'vitest';
import { documentContent } from '../../../cdk/documents.ts';
import { scriptFor } from '../../../local/services/run-command.ts';
import { dryRunParametersOf } from '../../../ssm/dry-run.ts';
import { ExchangeKey } from '../../../ssm/encryption.ts';
import { OPERATIONS, type Operation, PARAMETERS, type Parameter, ssmName } from '../../../ssm/operations.ts';

const SOURCE = 'https://mirror.test/{version}/{arch}/{name}';
/** SSM's limit is on a document and its parameters together. 24 KB are left for a kubeadm configuration. */
const MAX_BYTES = 64 * 1024 - 24 * 1024;

describe.each(Object.keys(OPERATIONS) as Operation[])('the document %s', (name) => {
  const content = documentContent(name, [SOURCE]);
  const lines = content.mainSteps.flatMap(({ inputs }) => inputs.runCommand);
  /** The bash script, without the first and last lines of the here-document that sh passes to bash. */
  const body = lines.slice(1, -1);
  const code = body.filter((line) => !/^\s*#/.test(line));

  it('leaves room for its parameters within 64 KB', () => {
    expect(Buffer.byteLength(JSON.stringify(content))).toBeLessThan(MAX_BYTES);
  });

  it('is one whole bash script', () => {
    // With -n, bash reads the script and runs none of it.
    const { status, stderr } = spawnSync('bash', ['-n'], { input: body.join('\n'), encoding: 'utf8' });
    expect({ status, stderr }).toEqual({ status: 0, stderr: '' });
    expect(lines[0]).toBe(`exec bash <<'${lines.at(-1)}'`);
    expect(body).not.toContain(lines.at(-1));
    expect(code.filter((line) => /^\s*(source|\.) lib\//.test(line))).toEqual([]);
  });

  it("has every function that it names of those in the scripts' libraries, and no other", () => {
    const definedIn = (text: string) => [...text.matchAll(/^(\w+)\(\) /gm)].map(([, each]) => each);
    const text = code.join('\n');
    const named = new Set(text.replace(/^\w+\(\) /gm, '').match(/\w+/g));
    const sourced = (path: string): string =>
      readFileSync(`ssm/scripts/${path}`, 'utf8').replace(/^source (\S+)$/gm, (_, each) => sourced(each));
    const all = definedIn(sourced(`${name}.sh`) + sourced('lib/answering.sh'));
    expect(new Set(definedIn(text))).toEqual(new Set(all.filter((each) => named.has(each ?? ''))));
  });

  it('includes each library once', () => {
    const functions = code.flatMap((line) => /^\w+(?=\(\) )/.exec(line) ?? []);
    expect(functions).toEqual([...new Set(functions)]);
  });

  it('has SSM paste in each parameter once, between single quotes, and nothing else', () => {
    const pasted = lines.filter((line) => line.includes('{{')).map((line) => /^\w+='\{\{ (\w+) \}\}'$/.exec(line)?.[1]);
    expect(pasted).toEqual(Object.keys(content.parameters));
  });

  it('takes the parameters of a dry run, and then starts no program and prints nothing', () => {
    const given = Object.entries(dryRunParametersOf(name)).flatMap(([key, value]) =>
      value ? [[ssmName(key), value]] : [],
    );
    const { script } = scriptFor(content, Object.fromEntries(given));
    // The trace shows each command before bash runs it.
    const input = script.split('\n').slice(1, -2).join('\n');
    const { status, stdout, stderr } = spawnSync('bash', ['-x'], {
      input: input.replace(/^set -e.*/m, 'exit 9'),
      encoding: 'utf8',
    });
    const commands = stderr.split('\n').filter((line) => line && !/^\+ \w+=/.test(line));
    expect([status, stdout, commands]).toEqual([0, '', ['+ [[ -z true ]]', '+ exit 0']]);
  });

  // With pipefail, the writer's SIGPIPE would fail the operation without a word, and only on a busy node.
  it('pipes into no command that stops reading early', () => {
    expect(code.filter((line) => /[^|]\| *(head|read|cmp)\b/.test(line))).toEqual([]);
  });

  it('needs no grep, sed, awk, jq, Python, Node.js or AWS CLI on the node', () => {
    const forbidden = /(?<![\w.$-])([ef]?grep|sed|[gm]?awk|jq|python[\d.]*|perl|nodejs|aws)(?![\w.=-])/;
    expect(code.filter((line) => forbidden.test(line))).toEqual([]);
  });
});

describe('parameters', () => {
  const GOOD: Record<Exclude<Parameter, 'SOURCE'>, string> = {
    RUN: '0123456789abcdef',
    OPERATION: 'forward-12-swap',
    DRY_RUN: 'true',
    OTHER_ENDPOINTS: '10.0.0.2:6443 10.0.0.3:6443',
    PORTS: '61000-61099',
    STOP_API_SERVER: 'true',
    FORWARDING: 'true',
    EXPIRES: '1800000000',
    FENCE: '1800000000',
    BACKUP: '/var/lib/replank/backups/20250101T000000Z-0123456789abcdef',
    PKI: '/etc/kubernetes/pki',
    VERSION: 'v1.34.3',
    PACKAGE_VERSION: 'v1.34.3',
    CONFIG: 'a2luZDogUG9k',
    COMPONENTS: 'etcd kube-apiserver',
    UPGRADE: 'kube-scheduler',
    RESTORE: '',
    WATCH_SECONDS: '10',
    ENDPOINTS: 'https://10.0.0.1:2379 https://[fd00::1]:2379',
    MEMBER: '18446744073709551615',
    URL: 'https://bucket.test/a/etcd.db?X-Amz-Credential=a%2Fb&X-Amz-Expires=1800',
    SHA256: `${'A'.repeat(43)}=`,
    OBJECTS: 'coredns',
    NEXT_BACKUP: '/var/lib/replank/backups/20250101T000000Z-0123456789abcdef-2',
    DATA_DIR: '/var/lib/etcd',
    IMAGES: 'registry.test:5000/etcd:3.5.21-0 registry.test/pause@sha256:ab',
    CRI_SOCKET: 'unix:///run/containerd/containerd.sock',
    KEEP_DAYS: '30',
    SEALED_URL: 'YQ== Yg==',
    NAME: 'ip-10-0-0-1.ec2.internal',
    HTTP_URLS: 'https://etcd-1.example:2378/ https://[fd00::1]:2378',
    RESTORE_IMAGE: 'registry.k8s.io/etcd:3.6.6-0',
    PEERS: 'a=https://10.0.0.1:2380,b=https://[fd00::1]:2380',
    BUMP: '2000000000',
    PATCHES: '/etc/kubernetes/patches',
    PATCH_FILES: 'etcdzz-replank-1+json.yaml:W10= a:Yg==',
    ASIDE: 'current',
    STATIC: 'etcd',
    COMPONENT: 'kube-scheduler',
    POD: 'e30=',
    PATCH: 'W10=',
    NODES: 'workers',
    PEER_URL: 'https://[fd00::1]:2380',
    SEALED_CA: 'YQ== Yg==',
    MINOR: 'v1.34',
    WORDS: 'LS12PTIA',
    RENEW: 'etcd',
    REISSUE: 'apiserver',
    EARLY: 'true',
    AFTER: 'etcd',
    AFTER_VERSION: '3.5.30',
    SEALED: 'YQ==',
    PUBLIC_KEY: 'YQ==',
    AUTHORITY: 'a'.repeat(64),
    ENDPOINT: '[fd00::1]:6443',
    PORT: '6443',
    ADDRESS: '10.0.0.1',
    OLD_ADDRESS: 'fd00::1',
    CALLER_KEY: new ExchangeKey().publicKey,
    BACK: 'true',
    EARLIER: 'true',
    REMOVE_BACKUP: 'true',
    INSTALLED: 'true',
    WITH_DATA: 'true',
    VERSION_CHECK: 'minor',
    OPTIONAL: 'kube-scheduler',
    KNOWN: `${'a'.repeat(64)} ${'b'.repeat(64)}`,
    OFFSET: '17400',
    MANIFEST: 'a2luZDogUG9k',
    LIST: 'e30=',
  };

  const patterned = Object.keys(PARAMETERS).filter((name) => name !== 'SOURCE') as (keyof typeof GOOD)[];

  it.each(patterned)('%s admits a real value, but not with a quote or a line break in it', (name) => {
    const [pattern, good] = [new RegExp(PARAMETERS[name]), GOOD[name]];
    expect(good, 'a new parameter needs an example above').toBeDefined();
    expect(good).toMatch(pattern);
    const corrupted = [...`'"\`\n\r`].flatMap((bad) =>
      [...good, ''].flatMap((_, at) => [0, 1].map((cut) => good.slice(0, at) + bad + good.slice(at + cut))),
    );
    expect(corrupted.filter((value) => pattern.test(value))).toEqual([]);
  });

  it('name no source of binaries but those of the deployment', () => {
    const { RUN, OPERATION, EXPIRES, VERSION, CONFIG, PATCHES } = GOOD;
    const renderFrom = (source: string) =>
      scriptFor(documentContent('render', [SOURCE]), {
        RUN,
        OPERATION,
        EXPIRES,
        VERSION,
        CONFIG,
        PATCHES,
        SOURCE: source,
      });
    expect(renderFrom(SOURCE).script).toContain(`SOURCE='${SOURCE}'`);
    expect(() => renderFrom('https://other.test/{version}/{name}')).toThrow(/SOURCE is .* not allowed/);
  });
});
