import { STSClient } from '@aws-sdk/client-sts';
import { fromNodeProviderChain, fromTemporaryCredentials } from '@aws-sdk/credential-providers';
import type { ClusterEntry } from '../cdk/clusters-file.ts';
import { messageOf } from '../core/run/errors.ts';
import { CLIENT_CONFIG } from '../lambdas/clients/aws/client.ts';

export type Account = Pick<ClusterEntry, 'region'> & Partial<Pick<ClusterEntry, 'account' | 'profile' | 'roleArn'>>;

export const describeCredentials = ({ profile, roleArn }: Account) =>
  roleArn ? `credentials of the role ${roleArn}` : profile ? `credentials of the profile "${profile}"` : 'credentials';

/**
 * The configuration of the AWS SDK's clients for a cluster's account. The clients share one provider, so that a role is assumed,
 * or a credential process run, only once for as long as its credentials last.
 */
export async function clientConfigFor(place: Account) {
  const { account, region, profile, roleArn } = place;
  const base = { ...CLIENT_CONFIG, region, profile };
  const assumed =
    roleArn === undefined
      ? undefined
      : fromTemporaryCredentials({
          params: { RoleArn: roleArn, RoleSessionName: 'replank' },
          clientConfig: base,
          masterCredentials: fromNodeProviderChain({ profile }),
        });
  const { credentials } = new STSClient({ ...base, credentials: assumed }).config;
  try {
    await credentials();
  } catch (error) {
    const remedy = roleArn
      ? 'Check that the role trusts you, and that you may assume it'
      : `Sign in to ${account ? `account ${account}` : "the cluster's account"}, or name its profile with --profile`;
    throw new Error(`Found no ${describeCredentials(place)}: ${messageOf(error).replace(/\.$/, '')}. ${remedy}.`);
  }
  return { ...base, credentials };
}
export type ClientConfig = Omit<Awaited<ReturnType<typeof clientConfigFor>>, 'credentials' | 'profile'> & {
  credentials:
    | Awaited<ReturnType<typeof clientConfigFor>>['credentials']
    | { accessKeyId: string; secretAccessKey: string };
  endpoint?: string;
};
