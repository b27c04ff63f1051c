import { createWriteStream } from 'node:fs';
import type { RequestListener } from 'node:http';
import { userInfo } from 'node:os';
import { join } from 'node:path';
import dynalite from 'dynalite';
import type { ClusterEntry } from '../cdk/clusters-file.ts';
import { actionOf, listen, serveJson, signerOf } from './endpoint.ts';
import type { Environment } from './environment.ts';
import { accountOf } from './iam/account.ts';
import { iam, newCredentials } from './iam/iam.ts';
import { invokedBy } from './iam/needs.ts';
import { ServiceError } from './service-error.ts';
import { events } from './services/events.ts';
import { functionUrls } from './services/function-urls.ts';
import { invocations } from './services/invocations.ts';
import { lambdaService } from './services/lambda.ts';
import { queues } from './services/queues.ts';
import { runCommand } from './services/run-command.ts';
import { secrets } from './services/secrets.ts';
import { settings } from './services/settings.ts';
import { expireSnapshots, snapshots } from './services/snapshots.ts';
import { stepFunctions } from './services/step-functions.ts';
import { createTables } from './services/tables.ts';
import { tasks } from './services/tasks.ts';
import { synthesize } from './synthesis.ts';
import { Template } from './template.ts';

const throttled = () => Promise.reject(new ServiceError('ThrottlingException', 'Rate exceeded'));

function placeOf([first, ...others]: ClusterEntry[]) {
  if (!first || others.some(({ account, region }) => account !== first.account || region !== first.region))
    throw new Error('A stack needs at least one cluster, and all of them in one account and region.');
  return { account: first.account, region: first.region };
}

/** Starts the stack that CDK synthesizes for the clusters, in this process. The stack stores its data in `folder`. */
export async function startStack(clusters: ClusterEntry[], environment: Environment, folder: string) {
  const place = placeOf(clusters);
  const { clock, uploadAddress, gateway } = environment;
  const now = () => (clock ?? Date).now();
  const assembly = await synthesize(clusters, join(folder, 'synthesized'), environment.deployment);
  const template = new Template(assembly, place);
  const log = createWriteStream(join(folder, 'functions.log'), { flags: 'a' });
  const routes = new Map<string | undefined, RequestListener>();
  let lastRequestAt = 0;

  // These credentials, for the caller that started the stack, allow everything. Each function is limited to its role.
  const credentials = newCredentials();
  const cloud = await listen('127.0.0.1', credentials.accessKeyId, environment.cloud);
  const account = accountOf(template, { ...cloud, key: credentials.accessKeyId }, clusters, environment);
  const access = iam(template, account, log);
  const knows = (key?: string) => key === credentials.accessKeyId || access.credentialsOf(key) !== undefined;

  for (const { name, settings } of clusters)
    await expireSnapshots(join(folder, 'snapshots', name), settings.backupRetentionDays);
  const uploads = await listen(uploadAddress, knows, async (request, response) => {
    const signer = {
      region: place.region,
      credentials: access.credentialsOf(signerOf(request).key) ?? credentials,
      now,
    };
    if (await access.admits(request, response)) snapshots(join(folder, 'snapshots'), signer)(request, response);
  });
  const api = await listen('127.0.0.1', knows, async (request, response) => {
    lastRequestAt = Date.now();
    await clock?.catchUp();
    if (!(await access.admits(request, response))) return;
    const action = actionOf(request);
    const route =
      action && environment.admits?.(action) === false
        ? serveJson({ [action]: throttled })
        : routes.get(signerOf(request).service);
    (route ?? serveJson({}))(request, response);
  });
  const config = { endpoint: api.url, region: place.region, credentials };

  const endpoint = (await gateway?.(api.url)) ?? api.url;
  const runtimeEnvironment = (roleArn: string, functionId: string) => {
    const { accessKeyId, secretAccessKey } = access.assume(access.roleOf(roleArn), functionId);
    return {
      AWS_REGION: place.region,
      AWS_ENDPOINT_URL: endpoint,
      AWS_ENDPOINT_URL_S3: uploads.url,
      AWS_ACCESS_KEY_ID: accessKeyId,
      AWS_SECRET_ACCESS_KEY: secretAccessKey,
      AWS_CONFIG_FILE: join(folder, 'no-config'),
      AWS_EC2_METADATA_DISABLED: 'true',
      AWS_SDK_JS_NODE_VERSION_SUPPORT_WARNING_DISABLED: 'true',
    };
  };
  const lambda = lambdaService(template, runtimeEnvironment, log, environment);

  const sqs = queues(template, lambda.invoke, join(folder, 'dead-letters.jsonl'), now);
  const bus = events(template, sqs.send, clock);
  const task = tasks(template, access, lambda.invoke);
  const states = stepFunctions(template, task.invoke, bus.put, clock);

  const json = serveJson({
    ...states.actions,
    ...sqs.actions,
    ...bus.actions,
    ...settings(template, environment),
    ...(await secrets(template, clusters, environment, folder)),
    ...runCommand(template, environment.agent({ config, uploadPort: uploads.port }), environment.documents),
  });
  // dynalite has no port of its own, so requests to the table pass the same credential check as all others.
  const table = dynalite({ path: clock ? undefined : join(folder, 'table'), createTableMs: 0 });

  for (const service of ['states', 'sqs', 'events', 'ssm', 'secretsmanager']) routes.set(service, json);
  for (const service of ['ec2', 'autoscaling', 'elasticloadbalancing', 'monitoring'])
    routes.set(service, environment.cloud);
  const byUrl = functionUrls(template, lambda.invoke, `local:${userInfo().username}`);
  const byName = invocations(template, lambda.invoke, environment);
  routes.set('lambda', (request, response) => (invokedBy(request.url ?? '') ? byName : byUrl)(request, response));
  routes.set('sts', access.serveIdentity);
  routes.set('dynamodb', (request, response) => table.emit('request', request, response));
  await createTables(template, config);

  return {
    config,
    /** The folder that CDK synthesized. */
    assembly,
    template,
    invoke: lambda.invoke,
    onEvent: bus.subscribe,
    onState: task.subscribe,
    iam: access,
    /** The folder with the stack's log, dead letters and snapshots. */
    folder,
    functionUsage: lambda.usage,
    killFunctions: lambda.killBusy,
    restartFunctions: lambda.restart,
    /** The largest number of history events that an execution would have had on AWS. */
    longestHistory: states.longestHistory,
    /** Whether work is in progress, or a request has arrived within the last `quietMs`. */
    isBusy: (quietMs: number) =>
      states.isBusy() || lambda.isBusy() || sqs.isBusy() || Date.now() - lastRequestAt < quietMs,
    async close() {
      bus.close();
      api.close();
      uploads.close();
      cloud.close();
      await lambda.close();
      await new Promise((closed) => table.close(closed));
      await new Promise((closed) => log.end(closed));
    },
  };
}
