import { stage } from '../runtime/stage.ts';
import { upgradeAddon } from './addons.ts';

export const handler = stage<'addons'>({ 'upgrade-addon': upgradeAddon });
