import { GetParameterCommand, paginateGetParametersByPath, SSMClient } from '@aws-sdk/client-ssm';
import { CLUSTER_PARAMETERS, ClusterSettings } from '../../../core/api/cluster-settings.ts';
import { ignoring, Refused } from '../../../core/run/errors.ts';
import { CLIENT_CONFIG } from '../aws/client.ts';
import { itemsOf } from '../aws/paging.ts';

const ssm = new SSMClient(CLIENT_CONFIG);

/** The value of a parameter in Parameter Store, or undefined if there is no such parameter. */
export const readParameter = async (Name: string) =>
  (await ssm.send(new GetParameterCommand({ Name })).catch(ignoring('ParameterNotFound')))?.Parameter?.Value;

const parseSettings = (value: string) => ClusterSettings.parse(JSON.parse(value));

export async function settingsOf(cluster: string) {
  const found = await readParameter(CLUSTER_PARAMETERS + cluster);
  if (!found) {
    throw new Refused(
      `This deployment has no cluster "${cluster}". Check the name, or add it to clusters.yaml and deploy again.`,
    );
  }
  return parseSettings(found);
}

export async function settingsOfAllClusters() {
  const pages = paginateGetParametersByPath({ client: ssm }, { Path: CLUSTER_PARAMETERS.slice(0, -1) });
  const all = await itemsOf(pages, (page) => page.Parameters);
  return new Map(all.map(({ Name = '', Value = '' }) => [Name.slice(CLUSTER_PARAMETERS.length), parseSettings(Value)]));
}
