import { stage } from '../../stage/stage.ts';
import { changeKubelet } from './kubelet.ts';

export const handler = stage<'kubelet'>({ 'upgrade-kubelet': changeKubelet });
