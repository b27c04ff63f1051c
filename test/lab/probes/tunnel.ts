import { spawn } from 'node:child_process';
import { once } from 'node:events';
import { type AddressInfo, createServer } from 'node:net';
import { ROOTFS } from '../layout.ts';
import { ON_HUB } from '../network.ts';

/** Lets a test, which runs outside the lab's network, reach one port inside it. Returns the port on loopback. */
export async function tunnelTo(host: string, port: number | string) {
  const server = createServer((socket) => {
    const relay = spawn(ON_HUB[0], [ON_HUB[1], `${ROOTFS}/bin/busybox`, 'nc', host, String(port)], {
      stdio: ['pipe', 'pipe', 'ignore'],
    });
    socket.pipe(relay.stdin).on('error', () => socket.destroy());
    relay.stdout.pipe(socket);
    socket.on('error', () => {}).on('close', () => relay.kill());
  });
  await once(server.listen(0, '127.0.0.1').unref(), 'listening');
  return (server.address() as AddressInfo).port;
}
