import { createHash } from 'node:crypto';
import { describe, expect, it } from 'vitest';
import { prepull, RUN, STATE, VERSION, withParameters } from './commands.ts';
import { IS_LINUX, onNode } from './temporary-node.ts';

const OFFERED = `/outside/web/releases.test/${VERSION}/kubelet`;
const STAGED = `${STATE}/staging/${RUN}/bin/kubelet`;
const again = withParameters(prepull(), { OPERATION: 'of-a-resume' });

describe.runIf(IS_LINUX)('a binary that is staged already', () => {
  it('is downloaded again once its source has been repaired', () =>
    onNode((node) => {
      node.run(prepull());
      node.write(OFFERED, 'repaired\n');
      node.write(`${OFFERED}.sha256`, createHash('sha256').update('repaired\n').digest('hex'));
      node.run(again);
      expect(node.read(STAGED)).toBe('repaired\n');
    }));

  it('is still used when its source no longer answers', () =>
    onNode((node) => {
      node.run(prepull());
      node.delete('/outside/web');
      node.run(again);
      expect(node.read(STAGED)).toBe('new kubelet\n');
    }));
});

it.runIf(IS_LINUX)('a binary that the node has installed is not downloaded, if it has the right checksum', () =>
  onNode((node) => {
    node.write('/usr/bin/kubelet', 'new kubelet\n');
    node.delete(OFFERED);
    node.run(prepull());
    expect(node.read(STAGED)).toBe('new kubelet\n');
  }),
);

it.runIf(IS_LINUX)('a Graviton node downloads the binaries for arm64', () =>
  onNode(
    (node) => expect(node.send(prepull()).stderr).toContain(`https://releases.test/arm64/${VERSION}/kubeadm.sha256`),
    (script) => script.replace('releases.test/', 'releases.test/{arch}/').replace('$(uname -m) in', 'aarch64 in'),
  ),
);
