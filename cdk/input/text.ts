import { closeSync, openSync, readSync } from 'node:fs';
import { messageOf, Refused } from '../../core/run/errors.ts';

const MIB = 1024 * 1024;

const CAUSES: Record<string, string> = {
  ENOENT: 'there is no such file',
  EISDIR: 'it is a folder',
  EACCES: 'permission is denied',
};

/** A pipe or a device has no size to check beforehand, so the read itself stops at the limit. */
function readAtMost(path: string, bytes: number) {
  const descriptor = openSync(path, 'r');
  try {
    const buffer = Buffer.alloc(bytes);
    let length = 0;
    while (length < bytes) {
      const more = readSync(descriptor, buffer, length, bytes - length, null);
      if (more === 0) break;
      length += more;
    }
    return buffer.subarray(0, length);
  } finally {
    closeSync(descriptor);
  }
}

/** Reads a file of limited size. `remedy` ends the error message if the file cannot be read at all. */
export function readBytes(path: string, remedy: string, mebibytes = 1) {
  let bytes: Buffer;
  try {
    bytes = readAtMost(path, mebibytes * MIB + 1);
  } catch (error) {
    const cause = CAUSES[(error as NodeJS.ErrnoException).code ?? ''] ?? messageOf(error);
    throw new Refused(`Could not read ${path}: ${cause}. ${remedy}`);
  }
  if (bytes.length > mebibytes * MIB)
    throw new Refused(`${path} is larger than the limit of ${mebibytes} MiB. Check that it is the file you meant.`);
  return bytes;
}

const ENCODING_BY_MARK: Record<string, string> = { fffe: 'utf-16le', feff: 'utf-16be' };

/** Decodes UTF-8, or UTF-16 with a byte order mark. An invalid byte becomes U+FFFD, which is harmless in a comment. */
export const decodeText = (bytes: Buffer) =>
  new TextDecoder(ENCODING_BY_MARK[bytes.toString('hex', 0, 2)] ?? 'utf-8').decode(bytes);
