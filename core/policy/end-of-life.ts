import { minorOf } from './hops.ts';

/** By minor. The dates are those in data/releases of github.com/kubernetes/website, as of October 2026. */
const END_OF_LIFE: Record<string, string> = {
  '1.27': '2024-07-16',
  '1.28': '2024-10-22',
  '1.29': '2025-02-28',
  '1.30': '2025-07-15',
  '1.31': '2025-11-11',
  '1.32': '2026-02-28',
  '1.33': '2026-06-28',
  '1.34': '2026-10-27',
  '1.35': '2027-02-28',
  '1.36': '2027-06-28',
  '1.37': '2027-10-28',
};

/** The last day on which the Kubernetes project patches a version's minor, if that is known. */
export const endOfLifeOf = (version: string): string | undefined => END_OF_LIFE[minorOf(version)];
