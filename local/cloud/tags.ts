import * as z from 'zod';
import { action, type JsonService } from '../services/json-service.ts';
import type { Cloud } from './cloud.ts';

/** Not an AWS action. The local IAM reads the tags of an instance, group or launch template with no lag or throttle. */
export const tagLookup = ({ instances, groups }: Cloud): JsonService => ({
  LookUpTags: action({ id: z.string() }, ({ id }) => {
    const instance = instances.get(id);
    const owner = [...groups.values()].find(({ template }) => template.id === id);
    if (owner) return { tags: owner.template.tags, group: owner.name, instanceRole: owner.instanceRole };
    return instance
      ? { tags: instance.tags, group: (instance.group ?? instance.formerGroup)?.name }
      : { tags: groups.get(id)?.tags };
  }),
});
