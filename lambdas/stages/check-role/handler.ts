import { lambda } from '../../aws/lambda.ts';
import { RoleCheckRequest } from '../../model/role-check.ts';
import { checkRole } from './check-role.ts';

export const handler = lambda(RoleCheckRequest, checkRole);
