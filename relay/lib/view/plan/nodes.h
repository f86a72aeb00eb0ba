/* Reads one level of the tree that maps an inode's content: extents or
 * indirect blocks. Each call adds runs to list, in order of logical.
 */
#pragma once

#include "view/plan/plan.h"

/* The level in the inode itself, and last its block of attributes. */
void nodes_of_inode(struct plan *plan, const struct draft *draft,
                    run_vector *list);
/* The level below a node, whose block is in stock. */
void nodes_below(struct plan *plan, const struct draft *draft,
                 const struct run *node, run_vector *list);
