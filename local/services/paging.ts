import { ServiceError } from '../service-error.ts';

/** AWS may return fewer items than requested, or none. Every fifth listing starts with an empty page. */
const EMPTY_EVERY = 5;

/** Splits one action's results into pages. `badToken` is the service's error code for an unknown token. */
export function pager(badToken = 'InvalidNextToken') {
  let listings = 0;
  return <T>(all: T[], size: number, token?: string) => {
    if (token === undefined && listings++ % EMPTY_EVERY === 0) return { items: [], next: 'from-0' };
    const start = token === undefined ? 0 : Number(/^from-(\d+)$/.exec(token)?.[1]);
    if (Number.isNaN(start)) throw new ServiceError(badToken, 'The token is not valid');
    return {
      items: all.slice(start, start + size),
      next: start + size < all.length ? `from-${start + size}` : undefined,
    };
  };
}
export type Pager = ReturnType<typeof pager>;
