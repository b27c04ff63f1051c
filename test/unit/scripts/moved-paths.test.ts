import { describe, expect, it } from 'vitest';
import { movePaths } from './moved-paths.ts';

describe("moving a script's paths", () => {
  it('moves each path, and nothing that only continues one', () => {
    const script = (root: string) =>
      `PATH=${root}/usr/bin:${root}/bin; cat "${root}/proc/$1/root$2" "$STAGING"/bin/x <${root}/etc/x 2>/dev/null`;
    expect(movePaths(script(''), '/moved')).toBe(script('/moved'));
  });

  it.each(['cat /srv/x', 'FILE="/tmp/x"', 'echo >/etcetera', 'cat /$name'])('refuses %s', (script) =>
    expect(() => movePaths(script, '/moved')).toThrow('outside the temporary root'),
  );
});
