import { setTimeout as sleep } from 'node:timers/promises';
import { afterAll } from 'vitest';
import { describeContract } from '../../contract/contract.ts';
import type { Subject } from '../../contract/subject.ts';
import { deployWorkload } from '../demo.ts';
import { down } from '../down.ts';
import { collectImage, serveBroken } from '../faults.ts';
import { describeRealForwarding } from '../forwarding-scripts.ts';
import { machine } from '../node/machine.ts';
import { describeNodeScripts } from '../node-scripts.ts';
import { connectApi, deliver } from '../probes/cluster.ts';
import { BINARIES, KUBECONFIG } from '../registration.ts';
import { up } from '../up.ts';

afterAll(down);

let subject: Subject;

describeContract(async () => {
  const { newerEtcd } = await up({ workers: 1 });
  await deployWorkload();
  subject = {
    api: await connectApi(KUBECONFIG),
    binaries: BINARIES,
    etcdImageTag: newerEtcd,
    addressOf: (node) => machine(node).address,
    deliver,
    tick: () => sleep(1000),
    now: () => Date.now(),
    breakImage: serveBroken,
    collectImage,
  };
  return subject;
});

describeRealForwarding(() => subject);
describeNodeScripts(() => subject);
