/** Stands in for `cdk deploy`: runs the stack of a clusters file, with the lab's nodes and the lab's secrets. Runs on the hub. */
import { mkdirSync, writeFileSync } from 'node:fs';
import { createServer } from 'node:net';
import { GetSecretValueCommand, SecretsManagerClient } from '@aws-sdk/client-secrets-manager';
import { readWholeFile } from '../../../cdk/clusters-file.ts';
import { realEnvironment } from '../../../local/environment.ts';
import { startStack } from '../../../local/stack.ts';
import { DEPLOYED_PORT, DEPLOYMENT_FILE, REGION, STATE } from '../layout.ts';
import { localSettings } from '../registration.ts';

const { entries, deployment } = readWholeFile(process.argv[2]);
const local = { ...localSettings(), addresses: [] };
const credentials = { accessKeyId: 'lab', secretAccessKey: 'lab' };
const secrets = new SecretsManagerClient({ endpoint: local.cloudEndpoint, region: REGION, credentials });

async function kubeconfigOf(cluster: string) {
  const SecretId = entries.find(({ name }) => name === cluster).settings.kubeconfigSecret;
  return (await secrets.send(new GetSecretValueCommand({ SecretId }))).SecretString;
}

const folder = `${STATE}/deployment`;
mkdirSync(folder, { recursive: true });
const { config } = await startStack(
  entries,
  { ...realEnvironment(entries[0].name, local, kubeconfigOf), deployment },
  folder,
);
writeFileSync(DEPLOYMENT_FILE, JSON.stringify(config));
createServer((socket) => socket.destroy()).listen(DEPLOYED_PORT, '127.0.0.1');
