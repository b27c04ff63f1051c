import { GetParameterCommand, paginateGetParametersByPath, SSMClient } from '@aws-sdk/client-ssm';
import { CLUSTER_PARAMETERS, ClusterSettings } from '../../../core/api/cluster-settings.ts';
import { ignoring, Refused } from '../../../core/run/errors.ts';
import { CLIENT_CONFIG } from '../aws/client.ts';
import { itemsOf } from '../aws/paging.ts';

const ssm = new SSMClient(CLIENT_CONFIG);

const parseSettings = (value: string) => ClusterSettings.parse(JSON.parse(value));

export async function settingsOf(cluster: string) {
  const found = await ssm
    .send(new GetParameterCommand({ Name: CLUSTER_PARAMETERS + cluster }))
    .catch(ignoring('ParameterNotFound'));
  if (!found?.Parameter?.Value) {
    throw new Refused(
      `This deployment has no cluster "${cluster}". Check the name, or add it to clusters.yaml and deploy again.`,
    );
  }
  return parseSettings(found.Parameter.Value);
}

export async function settingsOfAllClusters() {
  const pages = paginateGetParametersByPath({ client: ssm }, { Path: CLUSTER_PARAMETERS.slice(0, -1) });
  const all = await itemsOf(pages, (page) => page.Parameters);
  return new Map(all.map(({ Name = '', Value = '' }) => [Name.slice(CLUSTER_PARAMETERS.length), parseSettings(Value)]));
}
