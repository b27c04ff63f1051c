/** Turns any text into the name of a cluster or a pool. The result is empty if the text has no letter or digit. */
export const asName = (text: string) =>
  text
    .toLowerCase()
    .replace(/[^a-z0-9]+/g, '-')
    .replace(/^-/, '')
    .slice(0, 40)
    .replace(/-$/, '');
