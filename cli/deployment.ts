import { LambdaClient } from '@aws-sdk/client-lambda';
import { SFNClient } from '@aws-sdk/client-sfn';
import { SendMessageCommand, SQSClient } from '@aws-sdk/client-sqs';
import { GetParameterCommand, SSMClient } from '@aws-sdk/client-ssm';
import type { ClusterEntry } from '../cdk/clusters-file.ts';
import type { ApprovalRequest } from '../core/api/approval.ts';
import { CLUSTER_PARAMETERS, DEPLOYMENT_PARAMETER, Deployment } from '../core/api/cluster-settings.ts';
import type { Message } from '../core/api/queue-message.ts';
import { ignoring, messageOf, Refused } from '../core/run/errors.ts';
import type { Run } from '../core/run/run.ts';
import { CLIENT } from '../lambdas/clients/aws/client.ts';
import { hasLostExecution } from '../lambdas/clients/aws/executions.ts';
import { ROLE_CHECK_CLIENT } from '../lambdas/clients/aws/role-check.ts';
import { Runs } from '../lambdas/clients/store/runs.ts';
import { Table } from '../lambdas/clients/store/table.ts';
import { openLocal } from '../local/open.ts';
import { callApprovalUrl } from './approval-url.ts';

/** What the SDK's clients are given. Without a profile they find credentials as they usually do. */
interface Place {
  region: string;
  profile?: string;
  endpoint?: string;
}

const placeOf = ({ region, profile }: ClusterEntry): Place => ({ region, profile });

const whose = ({ profile }: Place) => (profile ? `credentials of the profile "${profile}"` : 'credentials');

async function credentialsOf(ssm: SSMClient, place: Place, account: string) {
  try {
    await ssm.config.credentials();
    return ssm.config.credentials;
  } catch (error) {
    throw new Error(
      `Found no ${whose(place)}: ${messageOf(error).replace(/\.$/, '')}. Sign in to account ${account}, or name its profile with --profile.`,
    );
  }
}

/** The deployment in a cluster's account and region, which serves the other clusters there too. */
export async function reach(cluster: ClusterEntry, place = placeOf(cluster), now = () => Date.now()) {
  const { name, account, region, file } = cluster;
  const ssm = new SSMClient({ ...CLIENT, ...place });
  // Shared, so that a role is assumed and a credential process run only once.
  const config = { ...CLIENT, ...place, credentials: await credentialsOf(ssm, place, account) };
  const parameter = async (Name: string) =>
    (await ssm.send(new GetParameterCommand({ Name })).catch(ignoring('ParameterNotFound')))?.Parameter?.Value;
  const described = await parameter(DEPLOYMENT_PARAMETER);
  if (!described) {
    throw new Refused(
      `replank is not deployed in ${region} of this account. Check that the ${whose(place)} are for ${account}, or run \`npx cdk deploy\`.`,
    );
  }
  const deployment = Deployment.parse(JSON.parse(described));
  if (deployment.account !== account) {
    throw new Refused(
      `The ${whose(place)} are for account ${deployment.account}, and ${file} puts "${name}" in ${account}. Name that account's profile, with --profile or as the cluster's "profile".`,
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
    /** For the functions that check the roles. */
    lambda: new LambdaClient({ ...config, ...ROLE_CHECK_CLIENT }),
    approve: (request: ApprovalRequest) => callApprovalUrl(config, deployment.approvalUrl, request),
    /** Whether the run has not ended although its execution has. */
    async isStranded(run: Run) {
      return (await hasLostExecution(sfn, run)) && (await runs.find(run.id))?.revision === run.revision;
    },
    async requireKnown(name: string) {
      if (!(await parameter(CLUSTER_PARAMETERS + name)))
        throw new Refused(`The deployment in ${account} does not know "${name}" yet. Run \`npx cdk deploy\`.`);
    },
  };
}
export type Connection = Awaited<ReturnType<typeof reach>>;

/** The deployment that serves a cluster, once it is seen to know it. */
export async function connect(cluster: ClusterEntry, place?: Place, now?: () => number) {
  const connection = await reach(cluster, place, now);
  await connection.requireKnown(cluster.name);
  return connection;
}

/** For many clusters: those with the same account, region and profile share a connection. */
export function sharedConnections() {
  const reached = new Map<string, Promise<Connection>>();
  return (cluster: ClusterEntry) => {
    const key = JSON.stringify([cluster.account, cluster.region, cluster.profile]);
    const connection = reached.get(key) ?? reach(cluster);
    reached.set(key, connection);
    return connection;
  };
}

/**
 * Does some work with the stack that serves a cluster: the one on AWS, or the same one on this machine. With `isHost`
 * that is in this very process, and ends with it.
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
