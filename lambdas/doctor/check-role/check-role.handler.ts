import { RoleCheckRequest } from '../../../core/api/role-check.ts';
import { lambda } from '../../runtime/lambda.ts';
import { checkRole } from './check-role.ts';

export const handler = lambda(RoleCheckRequest, checkRole);
