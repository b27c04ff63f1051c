interface Selector {
  matchLabels?: Record<string, string>;
  matchExpressions?: { key: string; operator: string; values?: string[] }[];
}

/** Evaluates a Kubernetes label selector. An empty selector matches everything. */
export function selects({ matchLabels = {}, matchExpressions = [] }: Selector, labels: Record<string, string>) {
  return (
    Object.entries(matchLabels).every(([key, value]) => labels[key] === value) &&
    matchExpressions.every(({ key, operator, values = [] }) => {
      const exists = Object.hasOwn(labels, key);
      const isIn = exists && values.includes(labels[key] ?? '');
      return { In: isIn, NotIn: !isIn, Exists: exists, DoesNotExist: !exists }[operator] ?? false;
    })
  );
}
