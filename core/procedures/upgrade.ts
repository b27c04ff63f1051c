import { replaceControlPlaneNode, setControlPlaneAmi } from './control-plane-replacement.ts';
import { uncordonNode, upgradeControlPlaneKubelet, upgradePool } from './nodes.ts';
import { changeDaemonSet } from './self-hosted.ts';
import { about, each, either, expand, phase, titled, when } from './sequence.ts';
import { upgradeStaticPods } from './static-pods.ts';
import { type UpgradeFacts, type UpgradeWork, upgradeFactsOf } from './upgrade-facts.ts';

const upgradeAddon = about<UpgradeFacts['addons'][number]>((addon) => ({ phase: 'cluster', addon }), 'upgrade-addon');

/**
 * One hop of an upgrade, such as one minor version (see policy/hops.ts). Whatever is at the target already is left out, so a
 * second plan is empty. The control plane has either its manifests swapped or its nodes replaced, and never both.
 * rollback/after-failure.ts says what a failure in each phase leads to.
 */
export const upgrade = titled<UpgradeFacts>(
  'Upgrade',
  phase('prepare', 'plan'),
  when(
    'changesAnything',
    phase(
      'prepare',
      when('isResumed', 'carry-backups'),
      'prepull',
      when('canSnapshot', 'snapshot'),
      when('movesEtcdToTls', 'issue-certificates'),
      'suspend-scaling',
    ),
    when(
      'swapsManifests',
      each('staticPodNodes', upgradeStaticPods),
      each('selfHostedComponents', changeDaemonSet('forward')),
      phase('control-plane', 'wait-for-mirrors'),
    ),
    when(
      'changesMoreThanManifests',
      when('uploadsConfiguration', phase('cluster', 'commit')),
      each('controlPlaneAmis', setControlPlaneAmi),
      each('controlPlaneReplacements', replaceControlPlaneNode),
      each('addons', upgradeAddon),
      each('nodesLeftCordoned', uncordonNode),
      each('controlPlaneKubelets', upgradeControlPlaneKubelet),
      each('pools', upgradePool),
      when('changesNodes', phase('node', 'tidy-up')),
    ),
  ),
  when('needsVerifying', phase('wrap-up', 'verify')),
  // Auto Scaling gets its health checks back only once the cluster has been verified, and not between hops.
  either('hasNextHop', phase('prepare', 'plan'), phase('wrap-up', when('needsVerifying', 'restore-scaling'), 'finish')),
);

/** The steps of a hop without the first, which is the plan that calls this. */
export const upgradeSteps = (work: UpgradeWork) => expand(upgrade, upgradeFactsOf(work)).slice(1);
