#include "caches.h"

#include <inttypes.h>
#include <stdio.h>
#include <sys/mman.h>

#include "../../../services/cache/blocks/claim.h"
#include "../../unit/trusting_shelf.h"
#include "world.h"

__typeof__(claim_file) __wrap_claim_file;

/* A relay that is killed here would keep its lock on a real one. */
int __wrap_claim_file(const struct storm_stage *stage, const char *path,
                      struct storm_error *error)
{
    int fd = memfd_create(path, 0);

    if (fd < 0)
        abort();
    return fd;
}

const char *cache_service(void)
{
    static char text[80];

    snprintf(text, sizeof text,
             "--service=cache,file=cache,size=%" PRIu64 "K,policy=%s",
             64 * spread(1, 16), one_in(4) ? "lru" : "insight");
    return text;
}

struct shelf *new_trusting_shelf(void)
{
    return &trusting_shelf_new()->shelf;
}
