import { stage } from '../../stage/stage.ts';
import { upgradeAddon } from './addons.ts';

export const handler = stage<'addons'>({ 'upgrade-addon': upgradeAddon });
