import { InventoryRequest } from '../../core/api/inventory.ts';
import { lambda } from '../runtime/lambda.ts';
import { deployedRuns } from '../runtime/ownership.ts';
import { inventoryOf } from './inventory.ts';

export const handler = lambda(InventoryRequest, ({ clusters }) => inventoryOf(deployedRuns(), clusters));
