#include "rulefile.h"

#include <errno.h>
#include <stdlib.h>
#include <string.h>

#include "paths/text.h"
#include "words.h"

#define DEFAULT_WITHIN_SECONDS 600
#define MAX_WITHIN_SECONDS (24 * 3600)
#define MAX_COUNT 1000
#define DIGITS "0123456789"
#define ALPHANUMERIC                                                           \
    "ABCDEFGHIJKLMNOPQRSTUVWXYZabcdefghijklmnopqrstuvwxyz" DIGITS

struct parser {
    struct rules *rules;
    struct storm_error *error;
    size_t line;
    bool has_begun;
    struct rule *rule; /* The one that has not ended yet. */
    size_t rule_line, need_line;
};

#define REFUSE(parser, ...) storm_fail((parser)->error, EINVAL, __VA_ARGS__)

static bool is(const char *word, const char *text)
{
    return word && !strcmp(word, text);
}

static int refuse_unknown(struct parser *parser, const char *what,
                          const char *word)
{
    char shown[128];

    text_shorten(shown, sizeof shown, word);
    return REFUSE(parser, "unknown %s \"%s\"", what, shown);
}

/* The number in the only word, which ends in unit; 0 if there is none. */
static uint64_t number_in(char **words, const char *unit)
{
    if (!words[0] || words[1])
        return 0;

    size_t digits = strspn(words[0], DIGITS);
    return digits <= 9 && is(words[0] + digits, unit)
               ? strtoul(words[0], NULL, 10)
               : 0;
}

static int parse_types(struct parser *parser, char *list, unsigned *types)
{
    for (const char *name; (name = strsep(&list, ","));) {
        enum type type = 0;

        while (type < TYPE_COUNT && !is(name, type_name(type)))
            type++;
        if (type == TYPE_COUNT)
            return refuse_unknown(parser, "type", name);
        *types |= TYPE_BIT(type);
    }
    return 0;
}

static int check_room_for_glob(struct parser *parser)
{
    if (parser->rules->glob_count == RULES_MAX_GLOBS)
        return REFUSE(parser, "a file may have %d paths at most",
                      RULES_MAX_GLOBS);
    return 0;
}

/* FILTER_KINDS if the word names none. */
static enum filter_kind filter_kind_of(const char *word)
{
    enum filter_kind kind = 0;

    while (kind < FILTER_KINDS && !is(word, filter_kind_name(kind)))
        kind++;
    return kind;
}

/* ---- Inside a rule ---- */

static int parse_within(struct parser *parser, char **words)
{
    uint64_t seconds = number_in(words, "s") + 60 * number_in(words, "m") +
                       3600 * number_in(words, "h");

    if (parser->rule->within_seconds)
        return REFUSE(parser, "within is given twice");
    if (!seconds || seconds > MAX_WITHIN_SECONDS)
        return REFUSE(parser,
                      "within must be from 1s to 24h, such as 30s, 10m or 2h");
    parser->rule->within_seconds = seconds;
    return 0;
}

static int refuse_need(struct parser *parser)
{
    parser->line = parser->need_line;
    return REFUSE(parser, "need must be from 1 to the number of steps");
}

static int parse_need(struct parser *parser, char **words)
{
    if (parser->rule->need)
        return REFUSE(parser, "need is given twice");
    parser->need_line = parser->line;
    parser->rule->need = number_in(words, "");
    return parser->rule->need ? 0 : refuse_need(parser);
}

static int parse_step(struct parser *parser, char **words)
{
    if (parser->rule->step_count == RULE_MAX_STEPS)
        return REFUSE(parser, "a rule may have %d steps at most",
                      RULE_MAX_STEPS);

    struct step *step = &parser->rule->steps[parser->rule->step_count++];
    if (parse_types(parser, *words++, &step->types) < 0)
        return -EINVAL;

    char **end = words;
    while (*end && !is(*end, "count"))
        end++;
    step->count = *end ? number_in(end + 1, "") : 1;
    if (!step->count || step->count > MAX_COUNT)
        return REFUSE(parser, "count must be last, with a number from 1 to %d",
                      MAX_COUNT);
    if (end == words)
        return REFUSE(parser, "a step needs a path");
    for (; words < end; words++)
        if (check_room_for_glob(parser) < 0 ||
            rules_add_glob(parser->rules, step, *words, parser->error) < 0)
            return -EINVAL;
    return 0;
}

static int refuse_rule(struct parser *parser, const char *lack)
{
    parser->line = parser->rule_line;
    return REFUSE(parser, "rule %s has no %s", parser->rule->name, lack);
}

static int parse_end(struct parser *parser, char **words)
{
    struct rule *rule = parser->rule;

    if (*words)
        return REFUSE(parser, "end takes nothing");
    if (!rule->step_count)
        return refuse_rule(parser, "steps");
    if (rule->need > rule->step_count)
        return refuse_need(parser);
    rule->need = rule->need ?: rule->step_count;
    rule->within_seconds = rule->within_seconds ?: DEFAULT_WITHIN_SECONDS;
    parser->rule = NULL;
    return 0;
}

static int parse_inside(struct parser *parser, char **words)
{
    if (is(*words, "within"))
        return parse_within(parser, words + 1);
    if (is(*words, "need"))
        return parse_need(parser, words + 1);
    if (is(*words, "end"))
        return parse_end(parser, words + 1);
    if (is(*words, "version") || is(*words, "rule") ||
        filter_kind_of(*words) != FILTER_KINDS)
        return refuse_rule(parser, "end");
    return parse_step(parser, words);
}

/* ---- Outside ---- */

static int parse_version(struct parser *parser, char **words)
{
    if (parser->has_begun)
        return REFUSE(parser, "version must come first");
    if (!is(words[0], "1") || words[1])
        return REFUSE(parser, "this release reads version 1 only");
    return 0;
}

static int parse_filter(struct parser *parser, enum filter_kind kind,
                        char **words)
{
    const char *glob = *words;
    unsigned types = 0;

    if (!glob)
        return REFUSE(parser, "%s needs a path", filter_kind_name(kind));
    while (*++words)
        if (parse_types(parser, *words, &types) < 0)
            return -EINVAL;
    if (check_room_for_glob(parser) < 0)
        return -EINVAL;
    return rules_add_filter(parser->rules, kind, glob, types, parser->error);
}

/* An alert names its rule, and two names mean alerts that have none. */
static bool is_taken(const struct rules *rules, const char *name)
{
    for (size_t i = 0; i < rules->rule_count; i++)
        if (is(name, rules->rules[i].name))
            return true;
    return is(name, "alert") || is(name, "ransomware");
}

static int parse_rule(struct parser *parser, char **words)
{
    const char *name = *words;

    if (!name || words[1])
        return REFUSE(parser, "rule needs one name");
    if (!strspn(name, ALPHANUMERIC) || strlen(name) > RULE_MAX_NAME ||
        name[strspn(name, ALPHANUMERIC "._-")])
        return REFUSE(parser,
                      "a rule's name must be 1 to %d letters, digits or ._-, "
                      "and start with a letter or digit",
                      RULE_MAX_NAME);
    if (is_taken(parser->rules, name))
        return REFUSE(parser, "the name %s is taken", name);
    if (parser->rules->rule_count == RULES_MAX_RULES)
        return REFUSE(parser, "a file may have %d rules at most",
                      RULES_MAX_RULES);
    parser->rule = rules_add_rule(parser->rules);
    parser->rule_line = parser->line;
    strcpy(parser->rule->name, name);
    return 0;
}

static int parse_outside(struct parser *parser, char **words)
{
    enum filter_kind kind = filter_kind_of(*words);

    if (kind != FILTER_KINDS)
        return parse_filter(parser, kind, words + 1);
    if (is(*words, "version"))
        return parse_version(parser, words + 1);
    if (is(*words, "rule"))
        return parse_rule(parser, words + 1);
    return refuse_unknown(parser, "statement", *words);
}

/* ---- The file ---- */

static int parse_lines(struct parser *parser, char *line, char *end,
                       char **words)
{
    for (char *stop; line < end; line = stop + 1) {
        stop = memchr(line, '\n', end - line) ?: end;
        parser->line++;
        if (words_split(line, stop - line, words, parser->error) < 0)
            return -EINVAL;
        if (!*words)
            continue;
        if ((parser->rule ? parse_inside : parse_outside)(parser, words) < 0)
            return -EINVAL;
        parser->has_begun = true;
    }
    return parser->rule ? refuse_rule(parser, "end") : 0;
}

int rule_file_parse(struct rules *rules, char *text, size_t length,
                    struct storm_error *error)
{
    struct parser parser = {.rules = rules, .error = error};
    char **words = storm_allocate((length / 2 + 2) * sizeof *words);

    text = storm_trim_text(text, &length);

    int err = parse_lines(&parser, text, text + length, words);
    free(words);
    if (err < 0)
        return REFUSE(&parser, "line %zu: %s", parser.line, error->message);
    return 0;
}

int rule_file_read(struct rules *rules, const char *path,
                   struct storm_error *error)
{
    char *text, shown[256];
    size_t length;

    if (storm_read_file(path, RULE_FILE_MAX_SIZE, &text, &length, error) < 0)
        return -error->code;

    int err = rule_file_parse(rules, text, length, error);
    free(text);
    if (err == 0)
        return 0;
    text_shorten(shown, sizeof shown, path);
    return storm_fail(error, EINVAL, "%s: %s", shown, error->message);
}
