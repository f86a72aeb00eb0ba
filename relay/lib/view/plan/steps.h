/* What the steps of a plan share. */
#pragma once

#include "view/plan/plan.h"

/* ---- The steps, in order ---- */

int plan_inodes(struct plan *plan, struct storm_error *error);
int plan_trees(struct plan *plan, struct storm_error *error);
void plan_content(struct plan *plan);
int plan_directories(struct plan *plan, struct storm_error *error);
int plan_changes(struct plan *plan, struct storm_error *error);

/* ---- records.c and loose.c ---- */

/* For a fast commit, takes the place of all steps but the last. */
int plan_records(struct plan *plan, struct storm_error *error);
void plan_loose_names(struct plan *plan);
/* Adds the blocks that fast commits have foreseen, if it is time for them. */
void plan_check_foreseen(struct plan *plan);
void plan_drop_loose_names(struct plan *plan);
void plan_apply_foreseen(const struct plan *plan, struct model *model);

/* ---- drafts.c ---- */

/* Starts a draft as a copy of the model's inode, unless there is one. */
struct draft *plan_draft(struct plan *plan, uint32_t number);
const struct draft *plan_find_draft(const struct plan *plan, uint32_t number);
const struct inode *plan_inode_after(const struct plan *plan, uint32_t number);

/* Notes damage in a block, or in an inode if block is 0. Metadata written in
 * place may refer to a block before that is written, which is no damage. */
void plan_damage(struct plan *plan, uint32_t inode, uint64_t block,
                 const char *what);
/* True the first time that it is asked about a block. */
bool plan_may_parse(struct plan *plan, uint32_t inode, uint64_t block);
/* Whether a block that is written in place ends its length bytes with the
 * checksum that its owner would give it. */
bool plan_checksum_fits(const struct plan *plan, const struct draft *owner,
                        const uint8_t *block, size_t length, uint32_t checksum);
/* Fails if the plan, with extra bytes more, is past its limit. */
int plan_check_size(const struct plan *plan, size_t extra,
                    struct storm_error *error);

/* ---- inodes.c ---- */

/* Drafts an inode from its form on the disk, which is borrowed. */
struct draft *plan_read_inode(struct plan *plan, uint32_t number,
                              const uint8_t *raw);
/* Drafts an inode as not in use. */
void plan_end_inode(struct plan *plan, uint32_t number);

/* ---- trees.c ---- */

/* Makes list the runs below an inode or node. first and count are left to it.
 * What the model's list has in common with it, in order of logical, is kept. */
void plan_rewrite(struct plan *plan, struct rewrite rewrite, run_vector list);

/* ---- content.c ---- */

/* The content at a block of a file once the plan is applied, or NULL. */
const struct run *plan_content_at(const struct plan *plan,
                                  const struct draft *draft, uint32_t logical);

/* ---- directories.c ---- */

typedef VECTOR(struct entry) entry_vector;

/* Makes entries the content of a sheet. Their text is borrowed. What the
 * model's sheet has in common with them, in order of offset, is kept. */
void plan_sheet(struct plan *plan, uint64_t key, entry_vector entries);
bool plan_is_possible_entry(const struct plan *plan, const struct entry *entry);

/* ---- changes.c ---- */

/* Of two entries: by inode, parent and name. */
int plan_entry_order(const void *a, const void *b);
