import { GetSecretValueCommand, SecretsManagerClient } from '@aws-sdk/client-secrets-manager';
import { ignoring } from '../../../core/run/errors.ts';
import { CLIENT_CONFIG } from './client.ts';

const secrets = new SecretsManagerClient(CLIENT_CONFIG);

/** Reads a secret from Secrets Manager. Returns undefined if the secret is missing or empty. */
export async function readSecret(SecretId: string) {
  const secret = await secrets
    .send(new GetSecretValueCommand({ SecretId }))
    .catch(ignoring('ResourceNotFoundException'));
  return secret?.SecretString || undefined;
}
