/** The rest of the lab's AWS account: Secrets Manager, and the way to a stack that `lab deploy` has started. */
import { existsSync, readFileSync } from 'node:fs';
import { type RequestListener, request as send } from 'node:http';
import * as z from 'zod';
import { serveJson, signerOf } from '../../../local/endpoint.ts';
import { ServiceError } from '../../../local/service-error.ts';
import { action } from '../../../local/services/json-service.ts';
import { DEPLOYMENT_FILE } from '../layout.ts';

const secrets = new Map<string, string>();

function stored(name: string) {
  if (!secrets.has(name)) throw new ServiceError('ResourceNotFoundException', `There is no secret ${name}`);
  return secrets.get(name);
}

const secretsManager = serveJson({
  CreateSecret: action({ Name: z.string(), SecretString: z.string() }, ({ Name, SecretString }) => {
    if (secrets.has(Name)) throw new ServiceError('ResourceExistsException', `There is a secret ${Name} already`);
    secrets.set(Name, SecretString);
    return { Name };
  }),
  PutSecretValue: action({ SecretId: z.string(), SecretString: z.string() }, ({ SecretId, SecretString }) => {
    stored(SecretId);
    secrets.set(SecretId, SecretString);
    return { Name: SecretId };
  }),

  GetSecretValue: action({ SecretId: z.string() }, ({ SecretId }) => ({ SecretString: stored(SecretId) })),
});

const notDeployed = serveJson({
  GetParameter: () => Promise.reject(new ServiceError('ParameterNotFound', 'Nothing is deployed')),
});

/** The lab's one credential counts as that of the stack's owner. */
const deployment: RequestListener = (request, response) => {
  if (!existsSync(DEPLOYMENT_FILE)) return notDeployed(request, response);
  const { endpoint, credentials } = JSON.parse(readFileSync(DEPLOYMENT_FILE, 'utf8'));
  const authorization = request.headers.authorization?.replace(/(?<=Credential=)\w+/, credentials.accessKeyId);
  const options = { method: request.method, agent: false, headers: { ...request.headers, authorization } };
  const forwarded = send(new URL(request.url, endpoint), options, (answer) =>
    answer.pipe(response.writeHead(answer.statusCode, answer.headers)),
  );
  request.pipe(forwarded.on('error', () => response.destroy()));
};

export const serveAccount =
  (cloud: RequestListener): RequestListener =>
  (request, response) => {
    const { service = '' } = signerOf(request);
    if (service === 'secretsmanager') return secretsManager(request, response);
    return (['ssm', 'sqs', 'dynamodb', 'states', 'lambda'].includes(service) ? deployment : cloud)(request, response);
  };
