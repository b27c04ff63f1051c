import * as z from 'zod';
import type { Template } from '../template.ts';
import { Statement } from './policy.ts';

const Policy = z.object({ PolicyDocument: z.object({ Statement: z.array(Statement) }) });
const Attached = Policy.extend({ Roles: z.array(z.string()).default([]) });
const Role = z.object({ Policies: z.array(Policy).default([]), ManagedPolicyArns: z.array(z.string()).default([]) });

/** Every role of the stack, with all its statements. A permissions boundary is not in the template, and is left out. */
export function rolesIn(template: Template) {
  const attached = ['AWS::IAM::Policy', 'AWS::IAM::ManagedPolicy'].flatMap((type) => template.all(type, Attached));
  return template.all('AWS::IAM::Role', Role).map(({ id, arn, Policies, ManagedPolicyArns }) => {
    const unknown = ManagedPolicyArns.find((name) => !attached.some((policy) => policy.id === name));
    if (unknown) throw new Error(`The local IAM does not know the policy ${unknown}, which ${id} has.`);
    const own = attached.filter((policy) => policy.Roles.includes(id) || ManagedPolicyArns.includes(policy.id));
    return { id, arn, statements: [...Policies, ...own].flatMap(({ PolicyDocument }) => PolicyDocument.Statement) };
  });
}
export type Role = ReturnType<typeof rolesIn>[number];
