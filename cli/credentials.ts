import { GetCallerIdentityCommand, STSClient } from '@aws-sdk/client-sts';
import { fromTemporaryCredentials } from '@aws-sdk/credential-providers';
import type { ClusterEntry } from '../cdk/clusters-file.ts';
import { messageOf } from '../core/run/errors.ts';
import { CLIENT_CONFIG } from '../lambdas/clients/aws/client.ts';

export type Account = Pick<ClusterEntry, 'region'> & Partial<Pick<ClusterEntry, 'account' | 'profile' | 'roleArn'>>;

export const describeCredentials = ({ profile, roleArn }: Account) =>
  roleArn ? `credentials of the role ${roleArn}` : profile ? `credentials of the profile "${profile}"` : 'credentials';

/** The session is named after the caller, since the journal knows a sender and an approver only by the session. */
async function assuming(RoleArn: string, clientConfig: typeof CLIENT_CONFIG & Pick<Account, 'region' | 'profile'>) {
  const own = new STSClient(clientConfig);
  const { Arn = 'replank' } = await own.send(new GetCallerIdentityCommand());
  const RoleSessionName = /[\w+=,.@-]{2,64}$/.exec(Arn)?.[0];
  return fromTemporaryCredentials({
    params: { RoleArn, RoleSessionName },
    clientConfig,
    masterCredentials: own.config.credentials,
  });
}

/**
 * The configuration of the AWS SDK's clients for a cluster's account. The clients share one provider, so that a role is assumed,
 * or a credential process run, only once for as long as its credentials last.
 */
export async function clientConfigFor(place: Account) {
  const { account, region, profile, roleArn } = place;
  const base = { ...CLIENT_CONFIG, region, profile };
  try {
    const assumed = roleArn === undefined ? undefined : await assuming(roleArn, base);
    const { credentials } = new STSClient({ ...base, credentials: assumed }).config;
    await credentials();
    return { ...base, credentials };
  } catch (error) {
    const remedy = roleArn
      ? 'Check that the role trusts you, and that you may assume it'
      : `Sign in to ${account ? `account ${account}` : "the cluster's account"}, or name its profile with --profile`;
    throw new Error(`Found no ${describeCredentials(place)}: ${messageOf(error).replace(/\.$/, '')}. ${remedy}.`);
  }
}
export type ClientConfig = Omit<Awaited<ReturnType<typeof clientConfigFor>>, 'credentials' | 'profile'> & {
  credentials:
    | Awaited<ReturnType<typeof clientConfigFor>>['credentials']
    | { accessKeyId: string; secretAccessKey: string };
  endpoint?: string;
};
