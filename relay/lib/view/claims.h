/* What a plan means for those who keep track of blocks. */
#pragma once

#include "view/state.h"

struct resizing {
    struct storm_file file;
    uint64_t before, after;
};

/* What can no longer be worked out once the plan is applied. */
struct claims {
    run_vector runs;
    VECTOR(struct resizing) resizings;
};

struct claims claims_gather(const struct storm_view *view,
                            const struct plan *plan);
/* After the plan is applied. */
void claims_tell(struct storm_view *view, const struct filesystem *fs,
                 const struct plan *plan, const struct claims *claims);
void claims_clear(struct claims *claims);
