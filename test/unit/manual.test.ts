import { existsSync, readdirSync, readFileSync } from 'node:fs';
import { dirname, join, normalize } from 'node:path';
import { expect, it } from 'vitest';
import manifest from '../../package.json' with { type: 'json' };
import { referencePages } from '../../tools/reference.ts';

const filesIn = (folder: string, ending: string) =>
  readdirSync(folder, { recursive: true, encoding: 'utf8' }).flatMap((name) =>
    name.endsWith(ending) ? join(folder, name) : [],
  );
const withoutCode = (page: string) => readFileSync(page, 'utf8').replace(/^ *```.*?^ *```/gms, '');
const anchorsOf = (page: string) =>
  [...withoutCode(page).matchAll(/^#+ (.*)/gm)].map(([, title]) =>
    title
      .toLowerCase()
      .replace(/[^\w -]/g, '')
      .replaceAll(' ', '-'),
  );

const PACKAGED = ['README.md', 'package.json', ...manifest.files];

function isInPackage(link: string) {
  const [file, anchor] = link.split('#');
  const isPackaged = PACKAGED.some((each) => file === each || file.startsWith(`${each}/`));
  return isPackaged && existsSync(file) && (!anchor || anchorsOf(file).includes(anchor));
}

it.each(referencePages())('%s is current', (file, text) => expect(text).toMatchFileSnapshot(`../../${file}`));

it.each(['README.md', 'CHANGELOG.md', ...filesIn('docs', '.md')])(
  'everything that %s links to is in the package',
  (page) => {
    const links = [...withoutCode(page).matchAll(/\]\((?!https?:)([^)]+)\)/g)].map(([, link]) =>
      link.startsWith('#') ? page + link : normalize(join(dirname(page), link)),
    );
    expect(links.filter((link) => !isInPackage(link))).toEqual([]);
  },
);

it('so is every page that a message or a comment names', () => {
  const named = ['cdk', 'cli', 'lambdas']
    .flatMap((folder) => filesIn(folder, '.ts'))
    .flatMap((file) => readFileSync(file, 'utf8').match(/\bdocs\/[\w/.-]+\.(md|yaml)/g) ?? []);
  expect([named.length > 0, named.filter((link) => !isInPackage(link))]).toEqual([true, []]);
});
