import { MODES, OPERATIONS, type Operation, PARAMETERS } from './operations.ts';

/** Each required parameter gets the first value that matches its pattern. As EXPIRES, the third value is long past. */
const PLACEHOLDERS = [
  '1',
  '0'.repeat(16),
  '1000000000',
  '0'.repeat(64),
  `${'0'.repeat(43)}=`,
  'v1.0',
  'v1.0.0',
  'http://localhost',
  '127.0.0.1:1',
  `/var/lib/replank/backups/00000000T000000Z-${'0'.repeat(16)}`,
  'kube-scheduler',
  'workers',
  'coredns',
];

/** Valid parameters that make an operation's document exit before its script does anything. */
export function dryRunParametersOf(operation: Operation): Record<string, string> {
  const { mode, parameters } = OPERATIONS[operation];
  const given = [...MODES[mode], ...parameters].map((name) => {
    const pattern = new RegExp(PARAMETERS[name] ?? '');
    return [name, ['', ...PLACEHOLDERS].find((value) => pattern.test(value))];
  });
  return { ...Object.fromEntries(given), DRY_RUN: 'true' };
}
