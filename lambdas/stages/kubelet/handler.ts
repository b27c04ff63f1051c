import { stage } from '../../stage/stage.ts';
import { changeKubelet, restoreKubeletFiles } from './kubelet.ts';

export const handler = stage<'kubelet'>({ 'upgrade-kubelet': changeKubelet, 'restore-kubelet': restoreKubeletFiles });
