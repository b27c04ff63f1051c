import { signerOf } from '../../../local/endpoint.ts';
import type { Simulation } from '../../../local/simulator/simulation.ts';
import { tap } from '../../sweep/tap.ts';

/** AWS's list prices for us-east-1, in US dollars. Run Command, EC2, Auto Scaling and load balancing charge nothing for a call. */
const PRICES = {
  gigabyteSeconds: 0.0000133334,
  invocations: 0.2e-6,
  stateTransitions: 25e-6,
  readUnits: 0.125e-6,
  writeUnits: 0.625e-6,
  secretReads: 5e-6,
};
type Usage = Record<keyof typeof PRICES | 'awsCalls' | 'kubernetesCalls', number>;

const sum = (numbers: number[]) => numbers.reduce((total, each) => total + each, 0);

/** Counts what the functions and the workflow use. An item is taken to be as large as its JSON, which is larger. */
export class Meter {
  private readonly counted = {
    stateTransitions: 0,
    readUnits: 0,
    writeUnits: 0,
    secretReads: 0,
    awsCalls: 0,
    kubernetesCalls: 0,
  };
  private simulation?: Simulation;

  gateway = tap((request, body, reply) => {
    const { service } = signerOf(request);
    this.counted[service ? 'awsCalls' : 'kubernetesCalls']++;
    if (service === 'secretsmanager') this.counted.secretReads++;
    if (service !== 'dynamodb') return;
    if (/GetItem|Query/.test(String(request.headers['x-amz-target'])))
      this.counted.readUnits += Math.ceil((reply?.length ?? 1) / 4096);
    else this.counted.writeUnits += Math.ceil(body.length / 1024);
  });

  /** Each Task is followed by a Choice, and by a Wait if it says so. */
  attach(simulation: Simulation) {
    this.simulation = simulation;
    simulation.onState((state) => {
      const { next, waiting } = Object(state);
      if (next) this.counted.stateTransitions += waiting ? 3 : 2;
    });
  }

  private read(): Usage {
    const functions = this.simulation?.functionUsage() ?? [];
    return {
      ...this.counted,
      invocations: sum(functions.map(({ calls }) => calls)),
      gigabyteSeconds: sum(functions.map(({ gigabyteSeconds }) => gigabyteSeconds)),
    };
  }

  /** Returns what tells the usage from now on, and its price. */
  start() {
    const before = this.read();
    return () => {
      const used = Object.entries(this.read()).map(
        ([name, total]) => [name, Math.round(total - before[name])] as const,
      );
      const dollars = sum(used.map(([name, amount]) => amount * (PRICES[name] ?? 0)));
      return { ...(Object.fromEntries(used) as Usage), dollars: Number(dollars.toFixed(3)) };
    };
  }
}
