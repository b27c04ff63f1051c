/** A node as a target of Run Command: the instance id to send to, and the Node's name for messages. */
export interface Host {
  name: string;
  instanceId: string;
}
