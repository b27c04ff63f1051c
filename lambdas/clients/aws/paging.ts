/** Collects every page's items. A page may be empty although more follow, even if the request names one item. */
export async function itemsOf<Page, Item>(pages: AsyncIterable<Page>, itemsIn: (page: Page) => Item[] | undefined) {
  const items: Item[] = [];
  for await (const page of pages) items.push(...(itemsIn(page) ?? []));
  return items;
}
