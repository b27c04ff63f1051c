/** The configuration of every AWS client. By default the SDK would wait for a response forever. */
export const CLIENT_CONFIG = {
  maxAttempts: 5,
  requestHandler: { connectionTimeout: 5000, requestTimeout: 15_000, throwOnRequestTimeout: true },
};

export function environment(name: string) {
  const value = process.env[name];
  if (!value) throw new Error(`The function's environment lacks ${name}. Deploy the stack again.`);
  return value;
}
