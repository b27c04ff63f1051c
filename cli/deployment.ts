import { LambdaClient } from '@aws-sdk/client-lambda';
import { SFNClient } from '@aws-sdk/client-sfn';
import { SendMessageCommand, SQSClient } from '@aws-sdk/client-sqs';
import { GetParameterCommand, SSMClient } from '@aws-sdk/client-ssm';
import { memoize } from 'es-toolkit';
import type { ClusterEntry } from '../cdk/clusters-file.ts';
import type { ApprovalRequest } from '../core/api/approval.ts';
import { CLUSTER_PARAMETERS, DEPLOYMENT_PARAMETER, Deployment } from '../core/api/cluster-settings.ts';
import type { Message } from '../core/api/queue-message.ts';
import { ignoring, messageOf, Refused } from '../core/run/errors.ts';
import type { Run } from '../core/run/run.ts';
import { CLIENT_CONFIG } from '../lambdas/clients/aws/client.ts';
import { hasLostExecution } from '../lambdas/clients/aws/executions.ts';
import { ROLE_CHECK_CLIENT_CONFIG } from '../lambdas/clients/aws/role-check.ts';
import { Runs } from '../lambdas/clients/store/runs.ts';
import { Table } from '../lambdas/clients/store/table.ts';
import { openLocal } from '../local/open.ts';
import { callApprovalUrl } from './approval-url.ts';

/** Configures the AWS SDK's clients. Without a profile, they use the default credential chain. */
interface ClientConfig {
  region: string;
  profile?: string;
  endpoint?: string;
}

const describeCredentials = ({ profile }: ClientConfig) =>
  profile ? `credentials of the profile "${profile}"` : 'credentials';

async function credentialsOf(ssm: SSMClient, clientConfig: ClientConfig, account: string) {
  try {
    await ssm.config.credentials();
    return ssm.config.credentials;
  } catch (error) {
    throw new Error(
      `Found no ${describeCredentials(clientConfig)}: ${messageOf(error).replace(/\.$/, '')}. Sign in to account ${account}, or name its profile with --profile.`,
    );
  }
}

/** Connects to the deployment in a cluster's account and region, which also serves the other clusters there. */
export async function connectToDeployment(
  cluster: ClusterEntry,
  clientConfig: ClientConfig = { region: cluster.region, profile: cluster.profile },
  now = () => Date.now(),
) {
  const { name, account, region, file } = cluster;
  const ssm = new SSMClient({ ...CLIENT_CONFIG, ...clientConfig });
  // The clients share one credential provider, so that a role is assumed, or a credential process run, only once.
  const config = { ...CLIENT_CONFIG, ...clientConfig, credentials: await credentialsOf(ssm, clientConfig, account) };
  const parameter = async (Name: string) =>
    (await ssm.send(new GetParameterCommand({ Name })).catch(ignoring('ParameterNotFound')))?.Parameter?.Value;
  const deploymentJson = await parameter(DEPLOYMENT_PARAMETER);
  if (!deploymentJson) {
    throw new Refused(
      `replank is not deployed in ${region} of this account. Check that the ${describeCredentials(clientConfig)} are for ${account}, or run \`npx cdk deploy\`.`,
    );
  }
  const deployment = Deployment.parse(JSON.parse(deploymentJson));
  if (deployment.account !== account) {
    throw new Refused(
      `The ${describeCredentials(clientConfig)} are for account ${deployment.account}, and ${file} puts "${name}" in ${account}. Name that account's profile, with --profile or as the cluster's "profile".`,
    );
  }

  const runs = new Runs(new Table(deployment.table, config));
  const [sqs, sfn] = [new SQSClient({ ...config, useQueueUrlAsEndpoint: false }), new SFNClient(config)];
  return {
    runs,
    /** The time on the deployment's clock. */
    now,
    send: (message: Message) =>
      sqs.send(
        new SendMessageCommand({
          QueueUrl: deployment.queueUrl,
          MessageBody: JSON.stringify(message),
          MessageGroupId: 'detail' in message ? message.detail.cluster : name,
          MessageDeduplicationId: message.id,
        }),
      ),
    /** Invokes the functions that check the roles, for `doctor`. */
    lambda: new LambdaClient({ ...config, ...ROLE_CHECK_CLIENT_CONFIG }),
    approve: (request: ApprovalRequest) => callApprovalUrl(config, deployment.approvalUrl, request),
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
export async function connect(cluster: ClusterEntry, clientConfig?: ClientConfig, now?: () => number) {
  const connection = await connectToDeployment(cluster, clientConfig, now);
  await connection.requireKnown(cluster.name);
  return connection;
}

/** Returns a function that connects to a cluster's deployment, once for each account, region and profile. */
export const sharedConnections = () =>
  memoize((cluster: ClusterEntry) => connectToDeployment(cluster), {
    getCacheKey: ({ account, region, profile }) => JSON.stringify([account, region, profile]),
  });

/**
 * Calls `work` with a connection to the cluster's stack on AWS or, with --local, on this machine. `isHost` is true if
 * the local stack runs in this process, and so stops when the command ends.
 */
export async function withDeployment<T>(
  cluster: ClusterEntry,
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
