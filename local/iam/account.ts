import * as z from 'zod';
import type { ClusterEntry } from '../../cdk/clusters-file.ts';
import { ClusterSettings } from '../../core/api/cluster-settings.ts';
import { CLUSTER_TAG } from '../../core/api/tags.ts';
import type { Environment } from '../environment.ts';
import type { Template } from '../template.ts';
import type { Account } from './needs.ts';

const Found = z.object({
  tags: z.record(z.string(), z.string()).optional(),
  group: z.string().optional(),
  instanceRole: z.string().optional(),
});

/** What IAM needs to know besides the request. `cloud` has the URL and the access key id of the local EC2 API. */
export function accountOf(
  template: Template,
  cloud: { url: string; key: string },
  clusters: ClusterEntry[],
  { settings: redeployed }: Environment,
): Account {
  const settingsOf = (cluster: string) =>
    redeployed ? ClusterSettings.parse(redeployed(cluster)) : clusters.find(({ name }) => name === cluster)?.settings;
  const urls = template.all('AWS::Lambda::Url', z.object({ TargetFunctionArn: z.string() }));

  async function lookUp(id: string) {
    const headers = { authorization: `Credential=${cloud.key}/0/local/iam/`, 'x-amz-target': 'LookUpTags' };
    const response = await fetch(cloud.url, { method: 'POST', headers, body: JSON.stringify({ id }) });
    if (!response.ok) throw new Error(`The local cloud did not return the tags of ${id}: ${await response.text()}`);
    return Found.parse(await response.json());
  }

  return {
    ...template.place,
    lookUp,

    async instanceRoleOf(group) {
      const { pools = {}, controlPlane } = settingsOf((await lookUp(group)).tags?.[CLUSTER_TAG] ?? '') ?? {};
      return (Object.values(pools).find((pool) => pool.autoScalingGroup === group) ?? controlPlane)?.instanceRole;
    },
    functionAt: (path) => urls.find(({ id }) => path === `/${id}`)?.TargetFunctionArn,
  };
}
