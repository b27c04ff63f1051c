import { GetSecretValueCommand, SecretsManagerClient } from '@aws-sdk/client-secrets-manager';
import { ignoring } from '../../../core/run/errors.ts';
import { CLIENT } from './client.ts';

const secrets = new SecretsManagerClient(CLIENT);

/** Reads a secret from Secrets Manager. Returns undefined if the secret is missing or empty. */
export async function readSecret(SecretId: string) {
  const secret = await secrets
    .send(new GetSecretValueCommand({ SecretId }))
    .catch(ignoring('ResourceNotFoundException'));
  return secret?.SecretString || undefined;
}
