import type { RequestListener } from 'node:http';
import { text } from 'node:stream/consumers';
import * as z from 'zod';
import type { Template } from '../template.ts';
import type { Invoke } from './lambda.ts';

const Url = z.object({ TargetFunctionArn: z.string(), AuthType: z.literal('AWS_IAM') });
const Answer = z.object({ statusCode: z.int(), headers: z.record(z.string(), z.string()), body: z.string() });

/** Serves each function URL at the path that the template gives it. The function sees `userArn` as the caller. */
export function functionUrls(template: Template, invoke: Invoke, userArn: string): RequestListener {
  const urls = template.all('AWS::Lambda::Url', Url);
  return async (request, response) => {
    const url = urls.find(({ id }) => request.url === `/${id}`);
    if (!url) return void response.writeHead(403).end('{"Message":"Forbidden"}');
    const requestContext = { requestId: crypto.randomUUID(), authorizer: { iam: { userArn } } };
    try {
      const event = { version: '2.0', requestContext, body: await text(request), isBase64Encoded: false };
      const { statusCode, headers, body } = Answer.parse(await invoke(url.TargetFunctionArn, event));
      response.writeHead(statusCode, headers).end(body);
    } catch {
      response.writeHead(502).end('Internal Server Error');
    }
  };
}
