/** The Query protocol of EC2, Auto Scaling and Elastic Load Balancing: form-encoded requests and XML responses. */

export class Query {
  constructor(
    private readonly form: URLSearchParams,
    private readonly prefix = '',
  ) {}

  get(name: string) {
    return this.form.get(this.prefix + name) ?? undefined;
  }

  number(name: string) {
    const text = this.get(name);
    return text === undefined ? undefined : Number(text);
  }

  /** The whole request as text, for comparing two requests. */
  toString() {
    return String(this.form);
  }

  /** The values of `name.1`, `name.2` and so on. */
  list(name: string) {
    const values: string[] = [];
    for (;;) {
      const value = this.get(`${name}.${values.length + 1}`);
      if (value === undefined) return values;
      values.push(value);
    }
  }

  /** The structures under `name.1.`, `name.2.` and so on. */
  structures(name: string) {
    const found: Query[] = [];
    for (;;) {
      const prefix = `${this.prefix}${name}.${found.length + 1}.`;
      if (![...this.form.keys()].some((key) => key.startsWith(prefix))) return found;
      found.push(new Query(this.form, prefix));
    }
  }
}

export type Actions = Record<string, (query: Query) => object | Promise<object>>;

/** `element` names the entries of a list: `item` for EC2 and `member` for the others. */
export function toXml(value: unknown, element: 'item' | 'member'): string {
  if (Array.isArray(value)) return value.map((entry) => toXml({ [element]: entry }, element)).join('');
  if (typeof value !== 'object' || value === null) {
    return String(value).replace(/[<>&]/g, (character) => `&#${character.charCodeAt(0)};`);
  }
  return Object.entries(value)
    .map(([name, entry]) => (entry === undefined ? '' : `<${name}>${toXml(entry, element)}</${name}>`))
    .join('');
}
