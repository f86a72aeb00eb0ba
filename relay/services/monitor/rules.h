/* What the tenant wants to hear of. */
#pragma once

#include "paths/pathglob.h"
#include "type.h"

#define RULES_MAX_GLOBS 1024
#define RULES_MAX_RULES 64
#define RULE_MAX_STEPS 32
#define RULE_MAX_NAME 64

enum filter_kind {
    FILTER_WATCH,
    FILTER_IGNORE,
    FILTER_ALERT,
    FILTER_KINDS
};

/* A watch, ignore or alert line. */
struct filter {
    enum filter_kind kind;
    unsigned types; /* Of TYPE_BIT. */
    struct glob glob;
};

struct step {
    unsigned types;
    struct glob *globs;
    size_t glob_count;
    uint32_t count; /* So many distinct paths meet it. */
};

/* A pattern of accesses. */
struct rule {
    char name[RULE_MAX_NAME + 1];
    uint32_t within_seconds, need;
    struct step steps[RULE_MAX_STEPS];
    size_t step_count;
};

/* Starts as zeroes. */
struct rules {
    struct filter *filters;
    size_t filter_count;
    struct rule *rules;
    size_t rule_count;
    size_t glob_count;
    unsigned types; /* Those that anything asks for. */
};

/* These build it. With types 0, a filter has the default of its kind. */
int rules_add_filter(struct rules *rules, enum filter_kind kind,
                     const char *glob, unsigned types,
                     struct storm_error *error);
struct rule *rules_add_rule(struct rules *rules);
int rules_add_glob(struct rules *rules, struct step *step, const char *glob,
                   struct storm_error *error);
void rules_free(struct rules *rules);

const char *filter_kind_name(enum filter_kind kind);

/* An access, as the filters see it. */
struct subject {
    enum type type;
    const char *path;
    const char *old_path; /* Of a rename, else NULL. */
    /* A directory was renamed or deleted, which affects what is beneath. */
    bool moves_tree;
};

/* Whether a watch line asks for it, and no ignore line objects. */
bool rules_watch(const struct rules *rules, const struct subject *subject);
/* The glob of the first alert line that asks for it, or NULL. */
const char *rules_alert(const struct rules *rules,
                        const struct subject *subject);
bool rules_have_step(const struct rules *rules, enum type type,
                     const char *path);

bool step_takes(const struct step *step, enum type type, const char *path);
bool rule_equals(const struct rule *rule, const struct rule *other);
