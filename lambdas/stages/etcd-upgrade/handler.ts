import { stage } from '../../stage/stage.ts';
import { changeEtcd } from './etcd-upgrade.ts';

export const handler = stage<'etcd-upgrade'>({ 'upgrade-etcd': changeEtcd });
