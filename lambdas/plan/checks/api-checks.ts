import { checkAddonSupport } from './addon-support.ts';
import { checkAddons } from './addons.ts';
import { checkDrains } from './drains.ts';
import { checkExtensions } from './extensions.ts';
import { checkForeignNodes } from './foreign-nodes.ts';
import { checkGates } from './gates.ts';
import { checkKubeletConfig } from './kubelet-config.ts';
import { checkCriO, checkRuntimeKinds, checkRuntimes } from './kubelets.ts';
import { checkWorkerRoles } from './static-pods.ts';
import { checkPinnedPods } from './terminations.ts';

/** The checks that need only the request and the Kubernetes API. A plan from a kubeconfig alone makes them too. */
export const API_CHECKS = [
  checkForeignNodes,
  checkWorkerRoles,
  checkRuntimeKinds,
  checkCriO,
  checkRuntimes,
  checkAddons,
  checkAddonSupport,
  checkKubeletConfig,
  checkGates,
  checkDrains,
  checkPinnedPods,
  checkExtensions,
];
