/* The monitor's rules: the shared cases, damaged files, and patterns. */
#include <jansson.h>
#include <unistd.h>

#include "check.h"
#include "paths/text.h"
#include "progress.h"
#include "rulefile.h"

static struct storm_error error;

/* ---- The cases ---- */

static int read_bytes(struct rules *rules, const char *bytes, size_t size)
{
    FILE *file = tmpfile();
    char path[32];

    CHECK(fwrite(bytes, 1, size, file) == size && !fflush(file));
    sprintf(path, "/dev/fd/%d", fileno(file));

    int err = rule_file_read(rules, path, &error);
    CHECK(!err || !strncmp(error.message, path, strlen(path)));
    if (err)
        storm_fail(&error, -err, "%s", error.message + strlen(path));
    fclose(file);
    return err;
}

static size_t bytes_of(const json_t *item, char *bytes)
{
    const char *hex = json_string_value(json_object_get(item, "hex"));
    json_t *text = json_object_get(item, "text"), *piece;
    size_t size = 0, i;

    if (hex)
        return storm_hex_decode((uint8_t *)bytes, strlen(hex), hex);
    if (json_is_string(text)) {
        memcpy(bytes, json_string_value(text), json_string_length(text));
        return json_string_length(text);
    }
    json_array_foreach(text, i, piece)
        for (int n = json_integer_value(json_array_get(piece, 1)); n--;)
            size += sprintf(bytes + size, "%s",
                            json_string_value(json_array_get(piece, 0)));
    return size;
}

static json_t *show_types(unsigned types)
{
    json_t *list = json_array();

    for (enum type type = 0; type < TYPE_COUNT; type++)
        if (types & TYPE_BIT(type))
            json_array_append_new(list, json_string(type_name(type)));
    return list;
}

static json_t *show_rule(const struct rule *rule)
{
    json_t *steps = json_array();

    for (size_t i = 0; i < rule->step_count; i++) {
        const struct step *step = &rule->steps[i];
        json_t *globs = json_array();

        for (size_t j = 0; j < step->glob_count; j++)
            json_array_append_new(globs, json_string(step->globs[j].text));
        json_array_append_new(steps, json_pack("{so so si}", "types",
                                               show_types(step->types), "globs",
                                               globs, "count", step->count));
    }
    return json_pack("{ss si si so}", "name", rule->name, "within",
                     rule->within_seconds, "need", rule->need, "steps", steps);
}

static bool is_as_expected(const struct rules *rules, const json_t *item)
{
    json_t *filters = json_array(), *patterns = json_array();

    for (size_t i = 0; i < rules->filter_count; i++) {
        const struct filter *filter = &rules->filters[i];

        json_array_append_new(filters,
                              json_pack("{ss ss so}", "kind",
                                        filter_kind_name(filter->kind), "glob",
                                        filter->glob.text, "types",
                                        show_types(filter->types)));
    }
    for (size_t i = 0; i < rules->rule_count; i++)
        json_array_append_new(patterns, show_rule(&rules->rules[i]));

    bool is_equal = json_equal(filters, json_object_get(item, "filters")) &&
                    json_equal(patterns, json_object_get(item, "rules"));
    json_decref(filters);
    json_decref(patterns);
    return is_equal;
}

/* Whatever a file holds, it is read, or refused in one line of UTF-8. */
static void damage(const char *bytes, size_t size)
{
    static const char odd[] = "\\\"'[]-*/#, \n\r\0x0\xc3\xff";

    for (int round = 0; size && size < 500 && round < 500; round++) {
        size_t length = 1 + random_below(size);
        char *text = memcpy(calloc(length + 1, 1), bytes, length);
        struct rules rules = {0};

        for (size_t n = random_below(4); n--;)
            text[random_below(length)] = odd[random_below(sizeof odd)];
        if (rule_file_parse(&rules, text, length, &error) < 0)
            CHECK(!strncmp(error.message, "line ", 5) &&
                  text_is_utf8(error.message) &&
                  !strpbrk(error.message, "\r\n"));
        else
            rules_watch(&rules, &(struct subject){.path = "/a/b\xff/c"});
        rules_free(&rules);
        free(text);
    }
}

static void check_case(const json_t *item)
{
    static char bytes[2 * RULE_FILE_MAX_SIZE];
    const char *cause = json_string_value(json_object_get(item, "cause"));
    int line = json_integer_value(json_object_get(item, "line"));
    size_t size = bytes_of(item, bytes);
    struct rules rules = {0};
    char expected[512];

    int err = read_bytes(&rules, bytes, size);
    printf("%s%s\n", json_string_value(json_object_get(item, "name")),
           err ? error.message : "");
    if (cause && line)
        sprintf(expected, ": line %d: %s", line, cause);
    else if (cause)
        sprintf(expected, " %s", cause);
    CHECK(cause ? err < 0 && !strcmp(error.message, expected)
                : !err && is_as_expected(&rules, item));
    rules_free(&rules);
    damage(bytes, size);
}

static void test_cases(const char *path)
{
    json_t *cases = json_load_file(path, JSON_ALLOW_NUL, NULL), *item;
    json_t *all = json_object_get(cases, "good");
    size_t i;

    CHECK(!json_array_extend(all, json_object_get(cases, "bad")));
    json_array_foreach(all, i, item)
        check_case(item);
    json_decref(cases);
}

/* ---- Patterns ---- */

static struct rules rules;
static struct progress *progress;
static char evidence[EVIDENCE_ROOM];

static void begin(const char *text)
{
    progress_free(progress);
    rules_free(&rules);
    CHECK(!read_bytes(&rules, text, strlen(text)));
    progress = progress_new(rules.rules);
}

static bool trips(uint64_t second, enum type type, const char *path)
{
    return progress_note(progress, rules.rules,
                         &(struct subject){.type = type, .path = path}, 0,
                         1000 * second, evidence);
}

static void test_steps_come_in_any_order_within_the_window(void)
{
    begin("rule a\nwithin 10s\ncreate /a\nwrite /b\nend");
    CHECK(!trips(0, TYPE_CREATE, "/a") && !trips(1, TYPE_READ, "/b"));
    CHECK(!trips(10, TYPE_WRITE, "/b"));
    CHECK(trips(19, TYPE_CREATE, "/a/x"));
    CHECK_TEXT(evidence, "create /a/x; write /b");
    CHECK(!trips(19, TYPE_CREATE, "/a")); /* It has started afresh. */
}

static void test_need_and_count(void)
{
    begin("rule a\nneed 2\nread /a count 2\nread /b\nread /c\nend");
    CHECK(!trips(0, TYPE_READ, "/c"));
    CHECK(!trips(0, TYPE_READ, "/a/1") && !trips(0, TYPE_READ, "/a/1"));
    CHECK(trips(0, TYPE_READ, "/a/2"));
    CHECK_TEXT(evidence, "read /a/2 and 1 more; read /c");
}

static void test_a_rename_is_one_path(void)
{
    begin("rule a\nrename /a count 2\nend");
    CHECK(!progress_note(progress, rules.rules,
                         &(struct subject){TYPE_RENAME, "/a/1", "/a/2", false},
                         0, 0, evidence));
    CHECK(progress_note(progress, rules.rules,
                        &(struct subject){TYPE_RENAME, "/b", "/a/3", false}, 0,
                        0, evidence));
}

/* The few sightings that it keeps give the same answer as all of them. */
static void test_against_a_full_history(void)
{
    uint64_t seen[12] = {0}, now = 100, tripped = 0;

    begin("rule a\nwithin 20s\nread / count 7\nend");
    for (int round = 0; round < 20000; round++) {
        size_t file = random_below(12), recent = 0;

        seen[file] = now += random_below(6);
        for (size_t i = 0; i < 12; i++)
            recent += seen[i] + 20 > now;
        CHECK(trips(now, TYPE_READ, (char[]){'/', 'a' + file, 0}) ==
              (recent >= 7));
        if (recent >= 7 && ++tripped)
            memset(seen, 0, sizeof seen);
    }
    CHECK(tripped > 100);
}

int main(int argc, char **argv)
{
    test_cases(argv[1]);
    test_steps_come_in_any_order_within_the_window();
    test_need_and_count();
    test_a_rename_is_one_path();
    test_against_a_full_history();
    progress_free(progress);
    rules_free(&rules);
}
