/** The parts of operations' answers that nothing but their readers need to know. */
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
  /** What a program said of each argument that it rejects, by index. null if it could not be run. */
  rejections: z.record(z.string(), z.string()).nullable(),
  /** Why it neither accepted nor rejected them. */
  failure: z.string().optional(),
});

export const ImageProbe = z.union([
  z.object({ unavailable: z.string(), wantsCredentials: z.boolean() }),
  Probe.extend({
    pulled: z.boolean(),
    admissionPlugins: lines,
    /** The program that would restore a snapshot, if this is an image of etcd that lacks it. */
    missingRestorer: z.string().default(''),
  }),
]);
