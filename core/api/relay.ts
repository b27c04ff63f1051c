/** The relay is a Lambda function in a cluster's VPC, through which the stages reach a private API endpoint. */
import * as z from 'zod';
import { matching } from './patterns.ts';

export const RelaySettings = z.strictObject({
  endpoint: matching(
    /^https:\/\/([\w.-]+|\[[0-9a-f:]+\])(:\d{1,5})?$/i,
    'an https URL with no path, such as https://api.example.internal:6443',
  )
    .refine(URL.canParse, 'must have a valid host and port')
    .describe("The server in the cluster's kubeconfig. The relay connects to nothing else"),
  subnets: z
    .array(matching(/^subnet-[0-9a-f]{8,17}$/, "a subnet's id"))
    .min(1)
    .max(16)
    .describe('The ids of subnets from which the endpoint can be reached. They need no NAT'),
  securityGroups: z
    .array(matching(/^sg-[0-9a-f]{8,17}$/, "a security group's id"))
    .min(1)
    .max(5)
    .describe("The ids of the relay's security groups, from which the endpoint must accept traffic"),
});
export type RelaySettings = z.infer<typeof RelaySettings>;

/** The name is derived, since a stage's environment variables have no room for the relays of many clusters. */
export const relayNameOf = (cluster: string) => `replank-relay-${cluster}`;

/** The CA that must have signed the endpoint's certificate, and the name to verify if not the endpoint's host. */
const TlsTrust = z.object({ ca: z.string().optional(), name: z.string().optional() });
export type TlsTrust = z.infer<typeof TlsTrust>;

export const NetworkLayer = z.enum(['dns', 'tcp', 'tls']);
export type NetworkLayer = z.infer<typeof NetworkLayer>;

/** A call cannot name a host, and any header that is not listed here is dropped. */
export const RelayCall = z.discriminatedUnion('kind', [
  z.object({ kind: z.literal('wake') }),
  z.object({ kind: z.literal('certificate'), trust: TlsTrust }),
  z.object({ kind: z.literal('probe'), layer: NetworkLayer, trust: TlsTrust }),
  z.object({
    kind: z.literal('request'),
    trust: TlsTrust,
    method: z.string().regex(/^(GET|POST|PUT|PATCH|DELETE)$/),
    path: z.string().regex(/^\/apis?\/[!-~]*$/),
    headers: z
      .object({
        Accept: z.string(),
        'Content-Type': z.string(),
        Authorization: z.string(),
        'Impersonate-User': z.string(),
      })
      .partial(),
    body: z.string().optional(),
    cert: z.string().optional(),
    key: z.string().optional(),
  }),
]);
export type RelayCall = z.infer<typeof RelayCall>;

export const RelayAnswer = z.object({
  /** The error code, if the relay could not reach the endpoint. */
  error: z.string().optional(),
  /** When the endpoint's certificate expires. */
  expiresAt: z.iso.datetime().optional(),
  /** The body is gzipped, and in base64. */
  response: z.object({ status: z.int(), type: z.string(), body: z.string() }).optional(),
});
export type RelayAnswer = z.infer<typeof RelayAnswer>;

export const RESPONSE_TOO_LARGE = "the answer is too large for Lambda's payload";
