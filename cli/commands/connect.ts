/** Does what a cluster needs before a deployment can reach it. It never takes a resource from another cluster. */

import { compact } from 'es-toolkit';
import { readWholeFile } from '../../cdk/clusters-file.ts';
import { listNames, namesOf } from '../../core/api/findings.ts';
import { CLUSTER_TAG } from '../../core/api/tags.ts';
import { counted } from '../../core/counted.ts';
import { Refused } from '../../core/run/errors.ts';
import { readClusterConfiguration, readClusterUid } from '../../lambdas/clients/kubernetes/control-plane.ts';
import { listNodes } from '../../lambdas/clients/kubernetes/nodes.ts';
import { installCredential, storedCredential } from '../connect/credential.ts';
import { addTags, missingTags } from '../connect/tags.ts';
import { clientConfigFor, describeCredentials } from '../credentials.ts';
import { declined } from '../ending.ts';
import { endpointOf, isTunnel } from '../init/endpoint.ts';
import { bindToInstances } from '../init/instances.ts';
import { clusterNamed, commandsFor, describePlace, type Options, requireConfirmable } from '../invocation.ts';
import { requireKubeconfig } from '../kubeconfig/finding.ts';
import { apiOf } from '../kubeconfig/self-contained.ts';
import { confirm, print, say } from '../terminal.ts';

export async function connectCommand(name: string, options: Options & { yes?: boolean; dryRun?: boolean }) {
  if (options.local || options.ssh)
    throw new Refused('With --local or --ssh, replank uses your own kubeconfig, and needs no connect.');
  const { deployment } = readWholeFile(options.clusters);
  const cluster = clusterNamed(name, options);
  const { account, settings, file } = cluster;
  if (!options.dryRun) requireConfirmable(options);

  const found = requireKubeconfig(options);
  const api = await apiOf(found);
  const [uid, nodes, kubeadmConfig] = await Promise.all([
    readClusterUid(api),
    listNodes(api),
    readClusterConfiguration(api),
  ]);
  if (settings.uid && uid !== settings.uid)
    throw new Refused(
      `The context "${found.context}" is not that of "${name}": its kube-system has the UID ${uid}, and ${file} has ${settings.uid}. Give --context.`,
    );

  const config = await clientConfigFor(cluster);
  const { bound, unbound } = await bindToInstances(config, nodes);
  const owner = bound.find(({ node }) => node.isControlPlane)?.instance.owner;
  if (!owner)
    throw new Refused(
      `The ${describeCredentials(cluster)} find no control-plane node of "${name}" in ${cluster.region}. Check the profile, and the region in ${file}.`,
    );
  if (owner !== account)
    throw new Refused(
      `The instances of "${name}" are in the account ${owner}, and ${file} has ${account}. Correct the file.`,
    );

  const stored = await storedCredential(config, settings.kubeconfigSecret);
  // A rotation keeps the server that the deployment has been using, which need not be the one that the user has.
  const endpoint = settings.relay?.endpoint ?? stored?.server ?? (await endpointOf(found.server, kubeadmConfig));
  if (await isTunnel(endpoint))
    throw new Refused(
      `A deployment cannot reach ${endpoint}. Give "${name}" a relay with the API's own endpoint, or use a kubeconfig that has that endpoint.`,
    );
  const tags = await missingTags(
    config,
    name,
    bound,
    compact(Object.values(settings.pools).map((pool) => pool.autoScalingGroup)),
  );
  const planOnly = deployment?.planOnly;
  const work = [
    `Apply the ServiceAccount kube-system/replank and its RBAC, as \`replank rbac${planOnly ? ' --plan-only' : ''}\` prints them.`,
    `Make a new token, and store it for ${endpoint} in the ${stored ? '' : 'new '}secret ${settings.kubeconfigSecret}.`,
    "Revoke the ServiceAccount's earlier tokens, if it has any.",
    ...Object.entries(tags.byKind).flatMap(([kind, names]) =>
      names.length > 0 ? `Tag ${counted(names.length, kind)} ${CLUSTER_TAG}=${name}: ${listNames(names, 20)}.` : [],
    ),
  ];
  print(`To connect ${name}, from the context ${found.context} to ${describePlace(cluster, options)}:`);
  print(work.map((line, index) => `  ${index + 1}. ${line}`).join('\n'));
  if (unbound.length > 0) say(`No running instance was found for ${namesOf(unbound)}, so none is tagged.`);
  for (const template of tags.ofOtherClusters)
    say(`The launch template ${template} keeps another cluster's tag, so its nodes can be upgraded only in place.`);
  if (options.dryRun) return 0;
  if (
    !options.yes &&
    !(await confirm('The tag lets a deployment of replank run its scripts as root on those instances. Go on?'))
  )
    return declined();

  await installCredential(found, config, {
    stored,
    endpoint,
    settings: { ...settings, planOnly },
    tags: deployment?.tags,
  });
  await addTags(config, name, tags);
  say(`${name} is connected. Once replank is deployed, \`${commandsFor(name, options)('doctor')}\` checks the rest.`);
  return 0;
}
