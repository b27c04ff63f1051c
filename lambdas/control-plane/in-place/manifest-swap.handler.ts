import { stage } from '../../runtime/stage.ts';
import { refreshKubelet, stopApiServer, swapManifest } from './manifest-swap.ts';

export const handler = stage<'manifest-swap'>({
  'stop-api-server': stopApiServer,
  'swap-manifest': swapManifest,
  'refresh-kubelet': refreshKubelet,
});
