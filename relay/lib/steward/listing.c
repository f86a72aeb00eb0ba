/* The versions as a tree: each after its parent, and the elder first. */
#include "parts.h"

/* A line takes at most 400 bytes, so a page fits an answer. */
#define PAGE_LINES 128
/* A JSON number holds no more, with some readers. */
#define REVISION_MASK ((UINT64_C(1) << 53) - 1)

#define VERSION_FIELDS(version)                                                \
    STORM_TEXT("name", (version)->name),                                       \
        STORM_TEXT("kind", (version)->is_snapshot ? "snapshot" : "volume"),    \
        STORM_TEXT("parent", (version)->parent),                               \
        STORM_TEXT("origin", (version)->origin),                               \
        STORM_NUMBER("time", (version)->time),                                 \
        STORM_NUMBER("size", (version)->size),                                 \
        STORM_NUMBER("generation", (version)->generation),                     \
        STORM_NUMBER("in_use", (version)->is_attached)

struct line {
    struct store_version version;
    struct line *first_child, *next_sibling;
    bool is_listed;
};

typedef VECTOR(struct line) line_vector;

struct page {
    struct storm_report *report;
    uint64_t first, passed;
};

void steward_describe(const struct steward *steward, const char *name,
                      struct storm_report *report)
{
    struct store_version version;

    if (store_find_version(steward->store, name, &version))
        storm_report_add(report, STORM_FIELDS(VERSION_FIELDS(&version)));
}

/* Parents change only along with one of these. */
uint64_t steward_revision(const struct steward *steward)
{
    struct store_version version;
    uint64_t hash = 0;

    for (size_t at = 0; store_next_version(steward->store, &at, &version);) {
        uint64_t facts[] = {hash, version.serial, version.generation,
                            version.size};

        hash = pool_checksum(facts, sizeof facts);
    }
    return hash & REVISION_MASK;
}

static int by_serial(const void *a, const void *b)
{
    return ORDER(((const struct line *)a)->version.serial,
                 ((const struct line *)b)->version.serial);
}

static int by_name(const void *a, const void *b)
{
    return strcmp((*(struct line *const *)a)->version.name,
                  (*(struct line *const *)b)->version.name);
}

static int is_named(const void *name, const void *line)
{
    return strcmp(name, (*(struct line *const *)line)->version.name);
}

static void link_children(line_vector *lines)
{
    VECTOR(struct line *) named = {0};

    EACH(line, *lines)
        PUSH(named, line);
    SORT(named, by_name);
    for (size_t i = lines->count; i-- > 0;) {
        struct line *child = &lines->at[i];
        struct line **parent = bsearch(child->version.parent, named.at,
                                       named.count, sizeof *named.at, is_named);

        if (parent) {
            child->next_sibling = (*parent)->first_child;
            (*parent)->first_child = child;
        }
    }
    CLEAR(named);
}

static void list_branch(struct page *page, struct line *line, unsigned depth)
{
    if (line->is_listed)
        return;
    line->is_listed = true;
    if (page->passed >= page->first && page->passed - page->first < PAGE_LINES)
        storm_report_append(page->report, "versions",
                            STORM_FIELDS(VERSION_FIELDS(&line->version),
                                         STORM_NUMBER("depth", depth)));
    page->passed++;
    for (struct line *child = line->first_child; child;
         child = child->next_sibling)
        list_branch(page, child, depth + 1);
}

void steward_list(const struct steward *steward, uint64_t first,
                  struct storm_report *report)
{
    struct page page = {.report = report, .first = first};
    struct store_version version;
    line_vector lines = {0};

    for (size_t at = 0; store_next_version(steward->store, &at, &version);)
        PUSH(lines, (struct line){.version = version});
    SORT(lines, by_serial);
    link_children(&lines);

    storm_report_append(report, "versions", NULL);
    EACH(line, lines)
        if (!*line->version.parent)
            list_branch(&page, line, 0);
    /* What the members say may lead in a circle. */
    EACH(line, lines)
        list_branch(&page, line, 0);

    bool has_more = excess(lines.count, first) > PAGE_LINES;
    storm_report_add(
        report,
        STORM_FIELDS(STORM_NUMBER("version_count", lines.count),
                     STORM_NUMBER("next", has_more ? first + PAGE_LINES : 0),
                     STORM_NUMBER("revision", steward_revision(steward))));
    CLEAR(lines);
}
