import type { Cloud } from './cloud.ts';
import type { Actions } from './query.ts';

/** Each group's instances have a profile of the group's name. */
export const instanceProfiles = (cloud: Cloud): Actions => ({
  GetInstanceProfile(query) {
    const { name, instanceRole = `${name}-node` } = cloud.group(query.get('InstanceProfileName'));
    return { InstanceProfile: { Roles: [{ Path: '/', RoleName: instanceRole }] } };
  },
});
