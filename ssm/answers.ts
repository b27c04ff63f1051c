/** Schemas for parts of the JSON that the node scripts print. */
import * as z from 'zod';

export const lines = z.string().transform((text) => text.split('\n').filter(Boolean));

export const EtcdAnswers = z.object({
  version: z.object({ etcdserver: z.string(), etcdcluster: z.string() }),
  health: z.object({ health: z.string().optional() }).nullable(),
  status: z
    .object({
      header: z.object({ member_id: z.string() }).optional(),
      leader: z.string().optional(),
      dbSize: z.coerce.number().default(0),
      errors: z.array(z.string()).default([]),
    })
    .nullable(),
  list: z
    .object({
      members: z
        .array(
          z.object({
            ID: z.string(),
            name: z.string().default(''),
            peerURLs: z.array(z.string()).default([]),
            isLearner: z.boolean().default(false),
          }),
        )
        .optional(),
    })
    .nullable(),
});

export const Probe = z.object({
  /** The program's error for each argument that it rejects, by the argument's index. null if the program did not run. */
  rejections: z.record(z.string(), z.string()).nullable(),
  /** Why the program neither accepted nor rejected the arguments, such as a timeout. */
  failure: z.string().optional(),
});

export const ImageProbe = z.union([
  z.object({ unavailable: z.string(), wantsCredentials: z.boolean() }),
  Probe.extend({
    pulled: z.boolean(),
    admissionPlugins: lines,
    /** The name of the program that restores snapshots, if this is an etcd image that lacks that program. */
    missingRestorer: z.string().default(''),
  }),
]);
