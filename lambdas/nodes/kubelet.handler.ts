import { stage } from '../runtime/stage.ts';
import { changeKubelet, restoreKubeletFiles } from './kubelet-steps.ts';

export const handler = stage<'kubelet'>({ 'upgrade-kubelet': changeKubelet, 'restore-kubelet': restoreKubeletFiles });
