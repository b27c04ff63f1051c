export const MASK = '<masked>';

const SECRET_NAME =
  /token|secret|pass(?![a-z])|passw|passphrase|pwd|headers?$|credential|key|private|signature|cookie|auth(?!(entication|orization)[-_])|dsn/i;
/** A JSON web token, a bootstrap token, an AWS access key, or anything in PEM. */
const SECRET_VALUE =
  /eyJ[\w-]{8,}\.[\w-]{8,}\.[\w-]*|\bA[KS]IA[0-9A-Z]{16}\b|\b[a-z0-9]{6}\.[a-z0-9]{16}\b|-----BEGIN[\s\S]*/g;
const IN_URL =
  /(?<=:\/\/)(?:[^\s/]+|[^\s/:]+:\S+)(?=@(?!sha256:))|(?<![\w:/.-])[\w.-]+:(?!\/\/)[^\s/]+(?=@(?!sha256:))|(?<=[?&][\w-]{0,40}(?:token|secret|password|key|sig|signature)=)[^\s&"]+/gi;
/** A switch, a duration, or a path with an extension: base64 may begin with a slash, but has no dot. */
const HARMLESS = /^(true|false|(\d+(ms|s|m|h))+|\/[\w/@+-]*\.[\w./-]+|)$/;
const NAMES_A_PATH = /(file|dir|path)$/i;
/** The API server's requestheader flags hold the names of headers, never their values. */
const NAMES_HEADERS = /^-*requestheader-/;

const isSecret = (name: string, value: string) =>
  SECRET_NAME.test(name) &&
  !NAMES_HEADERS.test(name) &&
  !HARMLESS.test(value) &&
  !(NAMES_A_PATH.test(name) && value.startsWith('/'));

/** Masks values that look like secrets, and the value in any `name=value` whose name suggests a secret. */
export const maskText = (text: string) =>
  text
    .replace(SECRET_VALUE, MASK)
    .replace(IN_URL, MASK)
    .replace(/(?<![\w.-])([\w.-]+)=((?:Bearer |Basic )?[^\s",]+)/g, (whole, name, value) =>
      isSecret(name, value) && !/^[\w.-]+=(true|false)$/.test(value) && !value.startsWith(MASK)
        ? `${name}=${MASK}`
        : whole,
    );

/** A copy of some JSON with these exact values masked in every `message` and `diff`. */
export function withoutValues<T>(json: T, values: string[]): T {
  const forms = values.flatMap((value) => [JSON.stringify(value).slice(1, -1), value.replaceAll("'", "''"), value]);
  const mask = (text: string) => forms.reduce((masked, form) => masked.replaceAll(form, MASK), text);
  const isForPeople = (key: string) => key === 'message' || key === 'diff';
  return JSON.parse(JSON.stringify(json), (key, value) =>
    typeof value === 'string' && isForPeople(key) ? mask(value) : value,
  );
}

export const maskValue = (name: string, value: string) => (isSecret(name, value) ? MASK : maskText(value));

function maskWord(word: string, previous: unknown) {
  const [, flag, value = ''] = /^(--?[\w.-]+)=(.*)$/s.exec(word) ?? [];
  if (flag) return `${flag}=${maskValue(flag, value)}`;
  const isValue = typeof previous === 'string' && /^--?[\w.-]+$/.test(previous) && !word.startsWith('-');
  return isValue ? maskValue(previous, word) : maskText(word);
}

/** These Kubernetes fields hold names, not secrets. */
const STRUCTURAL = /^(key|secretName|topologyKey)$/;

/** A copy of a manifest or a configuration with secrets masked. For a part of one, `key` is the part's field name. */
export function masked(value: unknown, key = ''): unknown {
  if (typeof value === 'string') return STRUCTURAL.test(key) ? value : maskValue(key, value);
  if (Array.isArray(value)) {
    return value.map((item, index) =>
      typeof item !== 'string' ? masked(item) : isSecret(key, item) ? MASK : maskWord(item, value[index - 1]),
    );
  }
  if (value === null || typeof value !== 'object') return value;
  // Variables, headers and kubeadm's extraArgs are {name, value} pairs.
  const name = 'name' in value && typeof value.name === 'string' ? value.name : '';
  return Object.fromEntries(
    Object.entries(value).map(([each, entry]) => [
      each,
      each === 'value' && typeof entry !== 'object' ? maskValue(name, String(entry)) : masked(entry, each),
    ]),
  );
}
