import { setTimeout as sleep } from 'node:timers/promises';
import { LambdaClient } from '@aws-sdk/client-lambda';
import { SFNClient } from '@aws-sdk/client-sfn';
import { GetParameterCommand, SSMClient } from '@aws-sdk/client-ssm';
import { compact, memoize } from 'es-toolkit';
import type { ClusterEntry } from '../cdk/clusters-file.ts';
import type { ApprovalRequest } from '../core/api/approval.ts';
import { CLUSTER_PARAMETERS, ClusterSettings, DEPLOYMENT_PARAMETER, Deployment } from '../core/api/cluster-settings.ts';
import { APPROVAL_URL_PARAMETERS } from '../core/api/grants.ts';
import { requireAllowedBy } from '../core/api/plan-only.ts';
import type { UpgradeRequest } from '../core/api/request.ts';
import { ignoring, Refused } from '../core/run/errors.ts';
import type { Run } from '../core/run/run.ts';
import { hasEnded } from '../core/run/run.ts';
import { CLIENT_CONFIG } from '../lambdas/clients/aws/client.ts';
import { hasLostExecution } from '../lambdas/clients/aws/executions.ts';
import { ROLE_CHECK_CLIENT_CONFIG } from '../lambdas/clients/aws/role-check.ts';
import { Runs } from '../lambdas/clients/store/runs.ts';
import { Table } from '../lambdas/clients/store/table.ts';
import { type LocalCluster, openLocal } from '../local/open.ts';
import { callApprovalUrls } from './approval-url.ts';
import { type ClientConfig, clientConfigFor, describeCredentials } from './credentials.ts';
import { senderTo } from './sending.ts';

/** How the command reaches a stack that runs on this machine. */
type LocalConfig = Pick<ClientConfig, 'region' | 'credentials' | 'endpoint'>;

/** Connects to the deployment in a cluster's account and region, which also serves the other clusters there. */
export async function connectToDeployment(cluster: ClusterEntry, local?: LocalConfig, now = () => Date.now()) {
  const { name, account, region, file } = cluster;
  const config: ClientConfig = local ? { ...CLIENT_CONFIG, ...local } : await clientConfigFor(cluster);
  const ssm = new SSMClient(config);
  const parameter = async (Name: string) =>
    (await ssm.send(new GetParameterCommand({ Name })).catch(ignoring('ParameterNotFound')))?.Parameter?.Value;
  const deploymentJson = await parameter(DEPLOYMENT_PARAMETER);
  if (!deploymentJson) {
    throw new Refused(
      `replank is not deployed in ${region} of this account. Check that the ${describeCredentials(cluster)} are for ${account}, or run \`npx cdk deploy\`.`,
    );
  }
  const deployment = Deployment.parse(JSON.parse(deploymentJson));
  if (deployment.account !== account) {
    throw new Refused(
      `The ${describeCredentials(cluster)} are for account ${deployment.account}, and ${file} puts "${name}" in ${account}. Name that account's profile, with --profile or as the cluster's "profile".`,
    );
  }

  const runs = new Runs(new Table(deployment.table, config));
  const sfn = new SFNClient(config);
  return {
    runs,
    /** The time on the deployment's clock. */
    now,
    send: senderTo(deployment, config),
    /** Invokes the inventory, and the functions that check the roles. */
    lambda: new LambdaClient({ ...config, ...ROLE_CHECK_CLIENT_CONFIG }),
    approve: async (request: ApprovalRequest) =>
      callApprovalUrls(
        config,
        compact([deployment.approvalUrl, await parameter(APPROVAL_URL_PARAMETERS + request.cluster)]),
        request,
      ),
    /** Fails at once for a request that the dispatcher would refuse because the deployment only plans. */
    async requireAllowed(request: UpgradeRequest) {
      const settings = await parameter(CLUSTER_PARAMETERS + request.cluster);
      if (settings) requireAllowedBy(ClusterSettings.loose().parse(JSON.parse(settings)), request);
    },
    /** Whether the run has not ended although its execution has. */
    async hasLostExecution(run: Run) {
      return (await hasLostExecution(sfn, run)) && (await runs.find(run.id))?.revision === run.revision;
    },
    async requireKnown(name: string) {
      if (!(await parameter(CLUSTER_PARAMETERS + name)))
        throw new Refused(`The deployment in ${account} does not know "${name}" yet. Run \`npx cdk deploy\`.`);
    },
  };
}
export type Connection = Awaited<ReturnType<typeof connectToDeployment>>;

/** Connects to a cluster's deployment, and checks that the cluster has been deployed to it. */
export async function connect(cluster: ClusterEntry, local?: LocalConfig, now?: () => number) {
  const connection = await connectToDeployment(cluster, local, now);
  await connection.requireKnown(cluster.name);
  return connection;
}

/** The same for clusters that are reached through one connection. */
export const deploymentKeyOf = ({ account, region, profile, roleArn }: ClusterEntry) =>
  JSON.stringify([account, region, profile, roleArn]);

/** Returns a function that connects to a cluster's deployment, once for each account, region and credential. */
export const sharedConnections = () =>
  memoize((cluster: ClusterEntry) => connectToDeployment(cluster), { getCacheKey: deploymentKeyOf });

/** Without this deadline, the SDK would retry an unreachable account for over a minute. */
const DEADLINE_SECONDS = 8;

export const withinDeadline = <T>(work: Promise<T>) =>
  Promise.race([
    work,
    sleep(DEADLINE_SECONDS * 1000, undefined, { ref: false }).then(() =>
      Promise.reject(new Error(`No answer within ${DEADLINE_SECONDS} s.`)),
    ),
  ]);

/** If a command that only reads has just started the local stack, no execution is running, however recent a run's lease is. */
export const forReading = <C extends Connection>(connection: C, isHost: boolean): C =>
  isHost ? { ...connection, hasLostExecution: async (run: Run) => !hasEnded(run) } : connection;

/**
 * Calls `work` with a connection to the cluster's stack on AWS or, with --local, on this machine. `isHost` is true if
 * the local stack runs in this process, and so stops when the command ends.
 */
export async function withDeployment<T>(
  cluster: LocalCluster,
  local: boolean,
  work: (connection: Connection, isHost: boolean) => Promise<T>,
) {
  const stack = local ? await openLocal(cluster) : undefined;
  try {
    return await work(await connect(cluster, stack?.config), stack?.isHost ?? false);
  } finally {
    await stack?.close();
  }
}
