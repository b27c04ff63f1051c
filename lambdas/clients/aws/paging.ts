/** Every item of a listing. A page may be short or empty although more follow, even where one item was asked for by name. */
export async function itemsOf<Page, Item>(pages: AsyncIterable<Page>, itemsIn: (page: Page) => Item[] | undefined) {
  const items: Item[] = [];
  for await (const page of pages) items.push(...(itemsIn(page) ?? []));
  return items;
}
