import { ScanCommand } from '@aws-sdk/client-dynamodb';
import { describe, expect, it, vi } from 'vitest';
import { ClusterSettings } from '../../../core/api/cluster-settings.ts';
import { UpgradeRequest } from '../../../core/api/request.ts';
import { newRun } from '../../../core/run/new-run.ts';
import { revealFlags, withFlagsEncrypted } from '../../../lambdas/clients/store/flag-secrets.ts';
import { inMemoryTable } from './in-memory-table.ts';

vi.mock('../../../lambdas/clients/aws/secrets.ts', () => {
  const secrets: Record<string, string> = {
    'table-key': 'ours',
    'replank/production/flags/proxy': 'pa$&word\n',
    'replank/production/flags/two-lines': 'one\ntwo',
    'replank/staging/flags/proxy': 'of another cluster',
  };
  return { readSecret: async (name: string) => secrets[name] };
});
vi.stubEnv('TABLE_KEY', 'table-key');

const { runs, client, TableName } = await inMemoryTable();

const PASSWORD = 'correct-horse-battery';
const URL = `https://user:${PASSWORD}@proxy.test`;
const reference = (name: string) => `{{resolve:secretsmanager:replank/${name}}}`;

const requestFor = (configuration: object) => UpgradeRequest.parse({ cluster: 'production', configuration });
const withFlags = (extraArgs: object) => requestFor({ apiServer: { extraArgs } });

function runOf(request: UpgradeRequest, allowConfigurationChanges = true) {
  const settings = ClusterSettings.parse({ kubeconfigSecret: 'replank', allowConfigurationChanges });
  const intent = { configuration: request.configuration };
  return newRun({ id: 'run', request, requestedBy: 'a test', intent, to: 'v1.34.3', onFailure: 'park', settings });
}

describe('a password in a flag', () => {
  const extraArgs = { 'client-secret': PASSWORD, proxy: ['https://open.test', URL], v: '2', gone: null };

  it('of any component is nowhere in the table, and the plan gets it back', async () => {
    const section = { extraArgs };
    const given = requestFor({ etcd: section, apiServer: section, controllerManager: section, scheduler: section });
    const stored = await runs.create(runOf(await withFlagsEncrypted(given)));
    const items = JSON.stringify(await client.send(new ScanCommand({ TableName })));
    expect(items).toContain('https://open.test');
    expect(items).not.toContain(PASSWORD);
    expect((await revealFlags(stored)).intent.configuration).toEqual(given.configuration);
  });

  it('is encrypted once, and always alike, so a request that is sent again is recognized', async () => {
    const once = await withFlagsEncrypted(withFlags(extraArgs));
    expect(await withFlagsEncrypted(withFlags(extraArgs))).toEqual(once);
    expect(await withFlagsEncrypted(UpgradeRequest.parse(once))).toEqual(once);
  });

  it('of a run that an earlier release stored in clear is still read', async () => {
    const request = withFlags(extraArgs);
    expect((await revealFlags(runOf(request))).intent.configuration).toEqual(request.configuration);
  });

  it('cannot be copied, encrypted, to another flag or cluster', async () => {
    const request = await withFlagsEncrypted(withFlags({ token: PASSWORD }));
    const copied = withFlags({ v: request.configuration?.apiServer?.extraArgs?.token });
    await expect(revealFlags(runOf(copied))).rejects.toThrow('another deployment, cluster or flag');
    await expect(revealFlags(runOf({ ...request, cluster: 'staging' }))).rejects.toThrow('another deployment');
  });
});

describe('a reference to Secrets Manager', () => {
  const proxy = reference('production/flags/proxy');

  it('stays readable in the request', async () =>
    expect(await withFlagsEncrypted(withFlags({ token: proxy }))).toEqual(withFlags({ token: proxy })));

  it('is filled in for the plan, also within a URL, and its value is listed for masking', async () => {
    const request = await withFlagsEncrypted(withFlags({ proxy: `https://user:${proxy}@proxy.test` }));
    expect(await revealFlags(runOf(request))).toEqual({
      intent: { configuration: withFlags({ proxy: 'https://user:pa$&word@proxy.test' }).configuration },
      secrets: ['pa$&word'],
      secretFlags: ['proxy'],
    });
  });

  it.each([
    ['belongs to another cluster', 'staging/flags/proxy', 'names begin with replank/production/flags/'],
    ['does not exist', 'production/flags/none', 'is missing, empty or more than one line'],
    ['has two lines', 'production/flags/two-lines', 'is missing, empty or more than one line'],
  ])('is refused if the secret %s', (_, name, reason) =>
    expect(revealFlags(runOf(withFlags({ token: reference(name) })))).rejects.toThrow(reason),
  );

  it('is not looked up for a cluster that allows no changes to its configuration', async () => {
    const run = runOf(withFlags({ token: proxy }), false);
    expect(await revealFlags(run)).toEqual({ intent: run.intent, secrets: [], secretFlags: [] });
  });
});
