/* The text in which LVM describes a volume group:
 *
 *     name { number = 1  string = "a"  list = ["b", 2]  section { } }
 */
#pragma once

#include <stdbool.h>
#include <stdint.h>

struct lvm_node {
    const char *name; /* NULL in a list. */
    const char *text; /* NULL for a section or a list. */
    struct lvm_node *child, *next;
};

/* Returns a section that holds it all, or NULL if the text is malformed. */
struct lvm_node *lvm_parse(const char *text);
void lvm_free(struct lvm_node *node);

/* Each takes NULL, and gives NULL, "" or false for what is not there. */
const struct lvm_node *lvm_find(const struct lvm_node *section,
                                const char *name);
const struct lvm_node *lvm_first(const struct lvm_node *node);
const char *lvm_string(const struct lvm_node *node);
/* Numbers count sectors or extents, and so have at most 54 bits. */
bool lvm_number(const struct lvm_node *node, uint64_t *number);
