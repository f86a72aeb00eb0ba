#include "pages.h"

#include "store/basket.h"

int pages_read(struct store *store, struct storm_error *error)
{
    struct catalogue *catalogue = &store->catalogue;
    struct pointer *pages = catalogue->pages;
    struct basket basket = {0};
    int err = 0;

    for (unsigned page = 1; page < catalogue->page_count; page++)
        if (catalogue->unread_pages >> page & 1)
            basket_add(&basket, pages[page], &pages[page]);
    basket_read(&basket, store, 0);
    EACH(block, basket.blocks) {
        unsigned page = (struct pointer *)basket_owner(&basket, block) - pages;

        if (!block->err && catalogue_decode_page(catalogue, page, block->data,
                                                 PAGE_BYTES, store->pool))
            catalogue->unread_pages &= ~(UINT64_C(1) << page);
        else
            err = block->err ?: -EBADMSG;
    }
    basket_clear(&basket);
    return err ? store_fail(store, err, "read the list of versions", error) : 0;
}

bool pages_write(struct scribe *scribe, struct catalogue *catalogue,
                 uint64_t stale)
{
    const struct catalogue *old = &scribe->store->catalogue;
    bool is_changed = !catalogue_same_page(catalogue, old, 0);
    uint8_t bytes[PAGE_BYTES];

    for (unsigned page = 1; page < catalogue->page_count; page++) {
        if (catalogue_same_page(catalogue, old, page) && !(stale >> page & 1))
            continue;
        catalogue->pages[page] =
            catalogue_encode_page(catalogue, page, bytes)
                ? scribe_put(scribe, bytes, sizeof bytes, TAG_UNWANTED)
                : (struct pointer){0};
        is_changed = true;
    }
    return is_changed;
}
