import { readFileSync } from 'node:fs';
import { expect, test } from 'vitest';
import { PAGE, pageOf, synthesizedDefinition } from '../../../tools/picture/page.ts';

const definition = await synthesizedDefinition();

test('the picture of the state machine is up to date', () => {
  expect(readFileSync(PAGE, 'utf8'), 'Run `npm run picture`').toBe(pageOf(definition));
});

test('it changes when any step loses a transition to another', () => {
  const page = pageOf(definition);
  const choices = Object.keys(definition.States).filter((name) => /^(?!Roll back).*: done\?$/.test(name));
  expect(choices.length).toBeGreaterThan(30);
  for (const name of choices) {
    const { Choices, ...rest } = definition.States[name];
    const States = { ...definition.States, [name]: { ...rest, Choices: Choices.slice(0, -1) } };
    expect(pageOf({ ...definition, States }), name).not.toBe(page);
  }
});
