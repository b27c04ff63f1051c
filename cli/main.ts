import {RBAC_MANIFEST} from './rbac.ts'; console.log(RBAC_MANIFEST)
