import { assert, describe, expect, it } from 'vitest';
import { digestOf } from '../../../core/kubeadm/manifest.ts';
import { ENCRYPTED, ExchangeKey, parseEncryptedPage } from '../../../ssm/encryption.ts';
import { OPERATIONS, WRONG_KEY } from '../../../ssm/operations.ts';
import { BACKUP, type Command, MANIFESTS, storeMerged, upgradeKubelet, withParameters } from './commands.ts';
import { IS_LINUX, onNode, scriptOf, type TemporaryNode } from './temporary-node.ts';

const PASSWORD = 'correct-horse-battery';
const SECRET = `value: https://proxy:${PASSWORD}@proxy.test\n`;
const STORED = `${BACKUP}/merged/etcd.yaml`;
const SSM_OUTPUT_LIMIT = 24_000;

/** The password in clear, and in base64 at each of the three possible alignments. */
const FORMS = [PASSWORD, ...[0, 1, 2].map((skipped) => btoa(PASSWORD.slice(skipped, skipped + 18)))];

const caller = new ExchangeKey();

/** Sends a command as a Lambda does, and checks that the password is in nothing that SSM would log. */
function send(node: TemporaryNode, command: Command, key = caller) {
  const keyed = withParameters(command, { CALLER_KEY: key.publicKey });
  const result = node.send(keyed);
  const logged = [scriptOf(keyed), result.stdout, result.stderr].join('\n');
  expect(FORMS.filter((form) => logged.includes(form))).toEqual([]);
  expect(result.stdout.length).toBeLessThan(SSM_OUTPUT_LIMIT);
  return result;
}

const keyOf = (node: TemporaryNode) =>
  OPERATIONS['read-key'].result.parse(JSON.parse(send(node, { operation: 'read-key', parameters: {} }).stdout))
    .publicKey;

const storeSecret = (nodeKey: string) =>
  withParameters(storeMerged('etcd', ''), {
    MANIFEST: `${ENCRYPTED}${nodeKey}:${caller.encrypt(Buffer.from(btoa(SECRET)), nodeKey)}`,
  });

function open(output: string, key = caller) {
  const page = parseEncryptedPage(output);
  assert(page, `This is not encrypted: ${output}`);
  expect(page.callerKey).toBe(key.publicKey);
  return { ...page, plain: key.decrypt(page.text, page.nodeKey) };
}

function readManifest(node: TemporaryNode, text: string) {
  node.write(`${MANIFESTS}/etcd.yaml`, text);
  return open(
    send(node, { operation: 'read-manifests', parameters: { COMPONENTS: 'etcd', KNOWN: digestOf(text) } }).stdout,
  );
}

const readAnswer = (NAME: string, offset: number): Command => ({
  operation: 'read-answer',
  parameters: { NAME, OFFSET: String(offset) },
});

describe.runIf(IS_LINUX)('a password that SSM must not see', () => {
  it('reaches the node in a parameter', () =>
    onNode((node) => {
      expect(send(node, storeSecret(keyOf(node)))).toMatchObject({ exitCode: 0, stdout: '{}\n' });
      expect(node.read(STORED)).toBe(SECRET);
    }));

  it('is refused after a reboot, with nothing changed, and accepted under the new key', () =>
    onNode((node) => {
      const stale = storeSecret(keyOf(node));
      node.reboot();
      expect([send(node, stale).exitCode, node.read(STORED)]).toEqual([WRONG_KEY, undefined]);
      send(node, storeSecret(keyOf(node)));
      expect(node.read(STORED)).toBe(SECRET);
    }));

  it('comes back in an answer', () =>
    onNode((node) => {
      const { plain, bytes } = readManifest(node, SECRET);
      expect(JSON.parse(plain.toString())).toEqual({ [digestOf(SECRET)]: SECRET });
      expect(bytes).toBe(plain.length);
    }));

  it("comes back in a program's error, for which SSM shows where to read it", () =>
    onNode((node) => {
      node.install('apt', 'dpkg-query', 'apt-mark');
      node.write('/usr/bin/dpkg', `echo 'Could not reach ${SECRET}' >&2; exit 1\n`);
      const { exitCode, stdout, stderr } = send(node, upgradeKubelet);
      expect({ exitCode, stderr }).toEqual({ exitCode: 1, stderr: expect.stringContaining('replank status') });
      expect(open(stdout).plain.toString()).toContain(PASSWORD);
    }));

  it('comes back in a long answer page by page, also to a Lambda other than the sender', () =>
    onNode((node) => {
      const text = `${SECRET}# ${'€'.repeat(20)}\n`.repeat(400);
      const { name, bytes, plain } = readManifest(node, text);
      const other = new ExchangeKey();
      const pages = [plain];
      for (let length = plain.length; length < bytes && pages.length < 9; length = Buffer.concat(pages).length)
        pages.push(open(send(node, readAnswer(name, length), other).stdout, other).plain);
      expect(pages).toHaveLength(3);
      expect(JSON.parse(Buffer.concat(pages).toString())).toEqual({ [digestOf(text)]: text });
    }));

  it('is kept in memory for an hour, and no longer', () =>
    onNode((node) => {
      const [old, recent] = [readManifest(node, SECRET).name, readManifest(node, SECRET).name];
      node.age(`/run/replank/answers/${old}`, 3700);
      node.age(`/run/replank/answers/${recent}`, 3500);
      readManifest(node, 'harmless\n');
      expect(node.paths().filter((path) => node.read(path)?.includes(PASSWORD))).toEqual([
        `/run/replank/answers/${recent}`,
      ]);
      const { exitCode, stdout } = send(node, readAnswer(old, 0));
      expect([exitCode, open(stdout).plain.toString()]).toEqual([1, expect.stringContaining('no longer kept')]);
    }));
});
