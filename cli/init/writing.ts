import { accessSync, constants, existsSync } from 'node:fs';
import writeFileAtomic from 'write-file-atomic';
import { decodeText } from '../../cdk/input/text.ts';

const ENCODERS = [
  (text: string) => Buffer.from(text),
  (text: string) => Buffer.from(`\uFEFF${text}`),
  (text: string) => Buffer.from(`\uFEFF${text}`, 'utf16le'),
  (text: string) => Buffer.from(`\uFEFF${text}`, 'utf16le').swap16(),
];

/** The encoder that reproduces a file's bytes from its text. There is none if the file has invalid bytes. */
export const encoderOf = (bytes: Buffer) => ENCODERS.find((encode) => encode(decodeText(bytes)).equals(bytes));

/** Replaces a file in one step. A symbolic link stays a link, and the mode and owner are kept. */
export function writeAtomically(path: string, content: Buffer | string) {
  // The final rename would replace even a read-only file.
  if (existsSync(path)) accessSync(path, constants.W_OK);
  writeFileAtomic.sync(path, content);
}
