/** A node as Run Command addresses it, with the name that people know it by. */
export interface Host {
  name: string;
  instanceId: string;
}
