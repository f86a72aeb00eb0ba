#include "rules.h"

#include <stdlib.h>
#include <string.h>

/* ---- Building ---- */

/* Makes room for one more item. An array has room for a power of two. */
static void *grow(void *items, size_t count, size_t size)
{
    if (count & (count - 1))
        return items;

    void *larger = storm_allocate((count ? 2 * count : 1) * size);
    if (count)
        memcpy(larger, items, count * size);
    free(items);
    return larger;
}

int rules_add_filter(struct rules *rules, enum filter_kind kind,
                     const char *glob, unsigned types,
                     struct storm_error *error)
{
    struct filter filter = {.kind = kind, .types = types};

    if (glob_compile(&filter.glob, glob, error) < 0)
        return -error->code;
    if (!types)
        filter.types =
            kind == FILTER_ALERT ? ALL_TYPES & ~TYPE_BIT(TYPE_READ) : ALL_TYPES;
    if (kind != FILTER_IGNORE)
        rules->types |= filter.types;
    rules->filters = grow(rules->filters, rules->filter_count, sizeof filter);
    rules->filters[rules->filter_count++] = filter;
    rules->glob_count++;
    return 0;
}

struct rule *rules_add_rule(struct rules *rules)
{
    rules->rules = grow(rules->rules, rules->rule_count, sizeof *rules->rules);
    return memset(&rules->rules[rules->rule_count++], 0, sizeof *rules->rules);
}

int rules_add_glob(struct rules *rules, struct step *step, const char *glob,
                   struct storm_error *error)
{
    struct glob compiled;

    if (glob_compile(&compiled, glob, error) < 0)
        return -error->code;
    step->globs = grow(step->globs, step->glob_count, sizeof compiled);
    step->globs[step->glob_count++] = compiled;
    rules->types |= step->types;
    rules->glob_count++;
    return 0;
}

static void step_free(struct step *step)
{
    for (size_t i = 0; i < step->glob_count; i++)
        glob_free(&step->globs[i]);
    free(step->globs);
}

void rules_free(struct rules *rules)
{
    for (size_t i = 0; i < rules->filter_count; i++)
        glob_free(&rules->filters[i].glob);
    for (size_t i = 0; i < rules->rule_count; i++)
        for (size_t j = 0; j < rules->rules[i].step_count; j++)
            step_free(&rules->rules[i].steps[j]);
    free(rules->filters);
    free(rules->rules);
    *rules = (struct rules){0};
}

const char *filter_kind_name(enum filter_kind kind)
{
    static const char *const names[FILTER_KINDS] = {"watch", "ignore", "alert"};

    return names[kind];
}

/* ---- Filters ---- */

/* path is one of the subject's two. */
static bool glob_takes(const struct glob *glob, const struct subject *subject,
                       const char *path)
{
    if (glob_covers(glob, path))
        return true;
    return subject->moves_tree &&
           (glob_passes(glob, path) ||
            (subject->old_path &&
             glob_tells_apart(glob, subject->path, subject->old_path)));
}

static const char *find(const struct rules *rules, enum filter_kind kind,
                        const struct subject *subject, const char *path)
{
    for (size_t i = 0; path && i < rules->filter_count; i++) {
        const struct filter *filter = &rules->filters[i];

        if (filter->kind == kind && filter->types & TYPE_BIT(subject->type) &&
            glob_takes(&filter->glob, subject, path))
            return filter->glob.text;
    }
    return NULL;
}

static bool watches(const struct rules *rules, const struct subject *subject,
                    const char *path)
{
    /* To lie above something that is ignored is no reason for silence. */
    const struct subject alone = {.type = subject->type, .path = path};

    return find(rules, FILTER_WATCH, subject, path) &&
           !find(rules, FILTER_IGNORE, &alone, path);
}

bool rules_watch(const struct rules *rules, const struct subject *subject)
{
    return watches(rules, subject, subject->path) ||
           watches(rules, subject, subject->old_path);
}

const char *rules_alert(const struct rules *rules,
                        const struct subject *subject)
{
    return find(rules, FILTER_ALERT, subject, subject->path)
               ?: find(rules, FILTER_ALERT, subject, subject->old_path);
}

/* ---- Rules ---- */

bool step_takes(const struct step *step, enum type type, const char *path)
{
    if (step->types & TYPE_BIT(type))
        for (size_t i = 0; i < step->glob_count; i++)
            if (glob_covers(&step->globs[i], path))
                return true;
    return false;
}

bool rules_have_step(const struct rules *rules, enum type type,
                     const char *path)
{
    for (size_t i = 0; i < rules->rule_count; i++)
        for (size_t j = 0; j < rules->rules[i].step_count; j++)
            if (step_takes(&rules->rules[i].steps[j], type, path))
                return true;
    return false;
}

static bool step_equals(const struct step *step, const struct step *other)
{
    bool is_equal = step->types == other->types &&
                    step->count == other->count &&
                    step->glob_count == other->glob_count;

    for (size_t i = 0; is_equal && i < step->glob_count; i++)
        is_equal = !strcmp(step->globs[i].text, other->globs[i].text);
    return is_equal;
}

bool rule_equals(const struct rule *rule, const struct rule *other)
{
    bool is_equal = !strcmp(rule->name, other->name) &&
                    rule->within_seconds == other->within_seconds &&
                    rule->need == other->need &&
                    rule->step_count == other->step_count;

    for (size_t i = 0; is_equal && i < rule->step_count; i++)
        is_equal = step_equals(&rule->steps[i], &other->steps[i]);
    return is_equal;
}
