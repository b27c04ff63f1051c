import { describe, expect, it } from 'vitest';
import { encodeList } from '../../../ssm/operations.ts';
import { RUN, SOURCE, STATE, VERSION } from './commands.ts';
import { IS_LINUX, onNode } from './temporary-node.ts';

/** A stub of setpriv and of the kubelet that it runs. */
const KUBELET = `for word; do case $word in
  --bad*) echo "Error: unknown flag: $word"; exit 1 ;;
  --panics) printf '%s\\n' 'panic: no such gate' 'goroutine 1 [running]:' 'main.main()'; exit 2 ;;
  --hangs) trap '' TERM; while :; do :; done ;;
esac; done; echo "Error: cannot read $word"; exit 1`;

const probe = (...words: string[]) =>
  onNode(
    (node) => {
      node.write('/usr/bin/setpriv', `#!${node.resolve('/bin/bash')}\nunset BASH_ENV\n${KUBELET}\n`);
      node.write(`${STATE}/staging/${RUN}/bin/kubelet`, 'new kubelet\n');
      return JSON.parse(
        node.run({ operation: 'probe-kubelet', parameters: { SOURCE, VERSION, WORDS: encodeList(words) } }),
      );
    },
    (script) =>
      script
        .replace('NO_FILE=/dev/null/replank', 'NO_FILE=/dev/null')
        .replace('PROBE_SECONDS=30', `PROBE_SECONDS=${words.includes('--hangs') ? 1 : 30}`),
  );

describe.runIf(IS_LINUX)('a probe', () => {
  it('finds nothing wrong with good flags, or with none', () => {
    expect([probe('--a', '--b'), probe()]).toEqual([{ rejections: {} }, { rejections: {} }]);
  });

  it('names each flag that is rejected, with the line that has the cause', () => {
    expect(probe('--bad1', '--a', '--b', '--panics', '--c', '--bad2').rejections).toEqual({
      0: 'Error: unknown flag: --bad1',
      3: 'panic: no such gate',
      5: 'Error: unknown flag: --bad2',
    });
  });

  it('that hangs says so, and blames no flag', () => {
    expect(probe('--a', '--hangs')).toEqual({ rejections: null, failure: expect.stringContaining('The probe hung') });
  });
});
