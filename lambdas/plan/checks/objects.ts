import { type Finding, finding, listNames } from '../../../core/api/findings.ts';
import { poolNamed } from '../../../core/api/pool.ts';
import { idOf, isWorkload, KUBEADM_CONFIG, objectOfChange } from '../../../core/kubeadm/objects.ts';
import { upgradedAddons } from '../facts/addon-images.ts';
import type { PlanFacts } from '../facts/flag-probes.ts';

const repositoryOf = (image: string) => image.replace(/(:[\w.-]+)?(@.*)?$/, '');

/** `kubeadm upgrade node` and `kubeadm join` read kubeadm's two ConfigMaps with a node's own rights. */
const READS_CONFIGURATION = /:kubeadm:(nodes-kubeadm-config|kubelet-config)$/;

/** RBAC that somebody has removed stays removed, so a node that needs it would fail. */
function* checkRevokedRights({ objects, nodes, settings }: PlanFacts): Iterable<Finding> {
  const outdated = nodes.filter(({ needsUpgrade }) => needsUpgrade);
  const isJoinedByReplank = outdated.some(
    ({ replaced, pool }) => replaced && (!pool || poolNamed(settings.pools, pool).join === 'replank'),
  );
  const outcomes = objects?.groups.find(({ group }) => group === 'configuration')?.outcomes ?? [];
  for (const { id } of outcomes.filter(({ to }) => !to)) {
    const readsConfiguration = READS_CONFIGURATION.test(id);
    const needing = outdated.filter(
      ({ replaced, isControlPlane }) => replaced || (readsConfiguration && !isControlPlane),
    );
    if (needing.length === 0) continue;
    const [namespace, kind, ...name] = id.split(':');
    const what = `The ${kind} ${name.join(':')}${namespace === 'default' ? '' : ` in ${namespace}`} has been removed, and replank does not recreate it.`;
    const phase = readsConfiguration ? 'upload-config all --config FILE' : 'bootstrap-token';
    yield finding(
      readsConfiguration || isJoinedByReplank ? 'rbac-removed' : 'join-may-need-rbac',
      `${kind}/${name.join(':')}`,
      `${what} ${readsConfiguration ? 'A node needs it to read its configuration.' : 'A new node needs it to join with a bootstrap token.'}`,
      `Unless your nodes do without it, create it again, as \`kubeadm init phase ${phase} --dry-run\` prints it.`,
    );
  }
}

/**
 * kubeadm can generate each group of objects that changes, the API server accepts the changes, and no hand edit is
 * lost.
 */
export function* checkObjects(facts: PlanFacts): Iterable<Finding> {
  const upgraded = upgradedAddons(facts);
  for (const { group, changes, outcomes, error, oldError, refusal } of facts.objects?.groups ?? []) {
    const addon = upgraded.find((each) => each.addon === group);
    if (group !== 'configuration' && !addon) continue;
    if (!changes.some((each) => (addon ? isWorkload(each.to) : idOf(objectOfChange(each)) === KUBEADM_CONFIG)))
      yield finding(
        'cannot-plan',
        group,
        `The kubeadm of ${facts.hop.to} did not print the objects of ${group}: ${error ?? 'its output has none'}`,
        'Fix that, and plan again.',
      );
    if (refusal)
      yield finding(
        'object-refused',
        group,
        `In a dry run with admin.conf, the API server refused ${refusal}`,
        'Allow the change in the admission policy or webhook that refuses it, or give admin.conf the right.',
      );
    if (oldError && facts.objects?.from !== facts.objects?.to)
      yield finding(
        'edits-unknown',
        group,
        `The kubeadm of ${facts.objects?.from} did not print the objects of ${group}, so every field counts as edited and stays. Only the version changes. ${oldError}`,
        "Offer that release at the cluster's source of binaries, or compare the objects with the new kubeadm's afterwards.",
      );
    for (const { id, conflicts } of outcomes.filter((each) => each.conflicts.length > 0))
      yield finding(
        'edit-kept',
        id,
        `kubeadm changes ${listNames(conflicts)}, which has been edited by hand. The edit stays.`,
        "Compare the edit with kubeadm's new default.",
      );
    if (addon && repositoryOf(addon.from) !== repositoryOf(addon.to) && !facts.intent.configuration?.imageRepository)
      yield finding(
        'addon-image-edited',
        group,
        `The image of ${group} comes from another repository than kubeadm's:\n-${addon.from}\n+${addon.to}`,
        "Name that repository in kubeadm-config (imageRepository, or dns.imageRepository), or override this to take kubeadm's image.",
      );
  }
  yield* checkRevokedRights(facts);
}
