import { randomBytes } from 'node:crypto';
import type { IncomingMessage, ServerResponse } from 'node:http';
import type { Writable } from 'node:stream';
import { messageOf } from '../../core/run/errors.ts';
import { toXml } from '../cloud/query.ts';
import { peekAt, signerOf } from '../endpoint.ts';
import type { Template } from '../template.ts';
import { type Account, needsOf } from './needs.ts';
import { allows, type Need } from './policy.ts';
import { type Role, rolesIn } from './roles.ts';

export const newCredentials = () => ({
  accessKeyId: randomBytes(16).toString('hex'),
  secretAccessKey: randomBytes(16).toString('hex'),
});

interface Session {
  role: Role;
  /** The logical id of the function that uses these credentials, if any. */
  holder?: string;
  credentials: ReturnType<typeof newCredentials>;
  /** The permissions allowed so far. This is also a cache: most repeat, and a decision depends on nothing else. */
  allowed: Map<string, Need>;
}

/** Responds with an access-denied error in the format of the request's protocol. */
function deny(request: IncomingMessage, response: ServerResponse, Message: string) {
  const { service } = signerOf(request);
  if (request.headers['x-amz-target'] || service === 'lambda') {
    const headers = { 'Content-Type': 'application/json', 'x-amzn-errortype': 'AccessDeniedException' };
    const body = JSON.stringify({ __type: 'AccessDeniedException', message: Message });
    return response.writeHead(service === 'lambda' ? 403 : 400, headers).end(body);
  }
  const body = { Error: { Code: service === 'ec2' ? 'UnauthorizedOperation' : 'AccessDenied', Message } };
  const wrapped =
    service === 'ec2' ? { Response: { Errors: body } } : service === 's3' ? body : { ErrorResponse: body };
  return response.writeHead(403, { 'Content-Type': 'text/xml' }).end(toXml(wrapped, 'member'));
}

/** Issues credentials for roles, and checks every call against the policies of the role that signed it. */
export function iam(template: Template, account: Account, log: Writable) {
  const roles = rolesIn(template);
  const sessions = new Map<string | undefined, Session>();
  const denials = new Set<string>();

  /** Issues new credentials with a role's permissions. */
  function assume(role: Role, holder?: string) {
    const session = { role, holder, credentials: newCredentials(), allowed: new Map<string, Need>() };
    sessions.set(session.credentials.accessKeyId, session);
    return session.credentials;
  }

  /** The denial message for the first permission that the role lacks, if any. */
  function refusalOf({ role, allowed }: Session, needs: Need[]) {
    for (const need of needs) {
      const key = JSON.stringify(need);
      if (!allowed.has(key) && !allows(role.statements, need))
        return `User: ${role.arn} is not authorized to perform: ${need.action} on resource: ${need.resource}`;
      allowed.set(key, need);
    }
    return undefined;
  }

  function logDenial(refusal: string | undefined) {
    if (!refusal) return undefined;
    log.write(`${refusal}\n`);
    denials.add(refusal);
    return refusal;
  }

  return {
    roleOf(arn: string) {
      const role = roles.find((each) => each.arn === arn);
      if (!role) throw new Error(`The stack has no role ${arn}.`);
      return role;
    },
    assume,
    /** Simulates an edit of a role's policy. */
    setStatements(role: Role, statements: Role['statements']) {
      role.statements = statements;
      for (const session of sessions.values()) if (session.role === role) session.allowed.clear();
    },
    credentialsOf: (key?: string) => sessions.get(key)?.credentials,
    /** Checks one permission for an AWS service that acts as a role, and returns the denial message, if any. */
    refusalOf(key: string, need: Need) {
      const session = sessions.get(key);
      return logDenial(session ? refusalOf(session, [need]) : `There is no credential ${key}`);
    },
    /** Responds to a denied request and returns false. The stack owner's key has no role, and allows everything. */
    async admits(request: IncomingMessage, response: ServerResponse) {
      const { key, service = '' } = signerOf(request);
      const session = sessions.get(key);
      if (!session) return true;
      const call = {
        service,
        method: request.method ?? '',
        path: request.url?.split('?')[0] ?? '',
        target: request.headers['x-amz-target']?.toString(),
        body: service === 's3' || service === 'lambda' ? '' : await peekAt(request),
      };
      // Only the grants' conditions on an event's source use this policy variable.
      const withSender = (need: Need) =>
        service === 'events' ? { ...need, context: { ...need.context, 'aws:userid': session.role.id } } : need;
      const verdict = needsOf(call, account).then((needs) => refusalOf(session, needs.map(withSender)));
      const refusal = logDenial(await verdict.catch(messageOf));
      if (refusal) deny(request, response, refusal);
      return !refusal;
    },
    /** Answers STS's GetCallerIdentity. */
    serveIdentity(request: IncomingMessage, response: ServerResponse) {
      const GetCallerIdentityResult = { UserId: sessions.get(signerOf(request).key)?.role.id };
      response.end(toXml({ GetCallerIdentityResponse: { GetCallerIdentityResult } }, 'member'));
    },
    /** What each role has been allowed so far. */
    usage: () =>
      [...sessions.values()].map(({ role, holder, allowed }) => ({ role, holder, needs: [...allowed.values()] })),
    denials: () => [...denials],
  };
}
export type Iam = ReturnType<typeof iam>;
