#include "paths/pathglob.h"

#include <ctype.h>
#include <errno.h>
#include <stdlib.h>
#include <string.h>

#include "paths/text.h"

/* A name compiles to characters and these. A set is followed by the two ends of
 * each of its ranges, and then by END. */
enum {
    END,
    STAR = 2 * TEXT_STRAY,
    ANY,
    SET,
    NOT_SET
};

#define MAX_NAMES (GLOB_MAX_SIZE / 2 + 1)

/* ---- Compiling ---- */

struct compiler {
    const char *at;
    uint32_t *out;
    struct storm_error *error;
};

static bool ends_name(const char *at)
{
    return !*at || *at == '/';
}

/* The byte that \xHH stands for, or 0. */
static char escaped_byte(const char *at)
{
    if (at[0] != '\\' || at[1] != 'x' || !isxdigit((uint8_t)at[2]) ||
        !isxdigit((uint8_t)at[3]))
        return 0;
    return strtol((char[]){at[2], at[3], 0}, NULL, 16);
}

/* Several \xHH may spell one character. */
static int compile_bytes(struct compiler *compiler)
{
    char bytes[5] = {0};
    const char *taken = bytes;

    for (size_t i = 0; i < 4; i++)
        if (!(bytes[i] = escaped_byte(compiler->at + 4 * i)))
            break;
    if (ends_name(bytes))
        return storm_fail(compiler->error, EINVAL,
                          "\\x needs two hex digits, other than 00 and 2f");
    *compiler->out++ = text_take(&taken);
    compiler->at += 4 * (taken - bytes);
    return 0;
}

static int compile_character(struct compiler *compiler)
{
    if (*compiler->at == '\\') {
        if (compiler->at[1] == 'x')
            return compile_bytes(compiler);
        if (ends_name(++compiler->at))
            return storm_fail(compiler->error, EINVAL,
                              "a name ends in a backslash");
    }
    *compiler->out++ = text_take(&compiler->at);
    return 0;
}

static int compile_range(struct compiler *compiler)
{
    uint32_t *range = compiler->out;

    if (ends_name(compiler->at))
        return storm_fail(compiler->error, EINVAL, "a [ is not closed");
    if (!strncmp(compiler->at, "[:", 2))
        return storm_fail(compiler->error, EINVAL,
                          "named classes are not supported in [ ]");
    if (compile_character(compiler) < 0)
        return -EINVAL;
    if (*compiler->at != '-' || compiler->at[1] == ']' ||
        ends_name(compiler->at + 1)) {
        *compiler->out++ = range[0];
        return 0;
    }
    compiler->at++;
    if (compile_character(compiler) < 0)
        return -EINVAL;
    if (range[0] > range[1])
        return storm_fail(compiler->error, EINVAL,
                          "a range in [ ] runs backwards");
    return 0;
}

static int compile_set(struct compiler *compiler)
{
    bool is_negated = compiler->at[1] == '!' || compiler->at[1] == '^';

    compiler->at += 1 + is_negated;
    *compiler->out++ = is_negated ? NOT_SET : SET;
    do {
        if (compile_range(compiler) < 0)
            return -EINVAL;
    } while (*compiler->at != ']');
    compiler->at++;
    *compiler->out++ = END;
    return 0;
}

static int compile_name(struct compiler *compiler)
{
    while (!ends_name(compiler->at)) {
        if (*compiler->at == '*' || *compiler->at == '?')
            *compiler->out++ = *compiler->at++ == '*' ? STAR : ANY;
        else if ((*compiler->at == '[' ? compile_set(compiler)
                                       : compile_character(compiler)) < 0)
            return -EINVAL;
    }
    *compiler->out++ = END;
    return 0;
}

static bool name_is(const char *at, const char *name)
{
    return !strncmp(at, name, strlen(name)) && ends_name(at + strlen(name));
}

static void add_any_depth(struct glob *glob)
{
    if (!glob->count || glob->names[glob->count - 1])
        glob->names[glob->count++] = NULL;
}

static int compile_names(struct glob *glob, struct storm_error *error)
{
    struct compiler compiler = {glob->text, glob->code, error};

    if (*glob->text != '/')
        add_any_depth(glob);
    while (*(compiler.at += strspn(compiler.at, "/"))) {
        if (name_is(compiler.at, ".") || name_is(compiler.at, ".."))
            return storm_fail(error, EINVAL,
                              "a path cannot have . or .. in it");
        if (name_is(compiler.at, "**")) {
            add_any_depth(glob);
            compiler.at += 2;
            continue;
        }
        glob->names[glob->count++] = compiler.out;
        if (compile_name(&compiler) < 0)
            return -EINVAL;
    }
    /* What lies beneath is covered anyway. */
    if (glob->count && !glob->names[glob->count - 1])
        glob->count--;
    return 0;
}

int glob_compile(struct glob *glob, const char *text, struct storm_error *error)
{
    size_t size = strlen(text);

    if (!size)
        return storm_fail(error, EINVAL, "a path is empty");
    if (size > GLOB_MAX_SIZE)
        return storm_fail(error, EINVAL, "a path is over %d bytes",
                          GLOB_MAX_SIZE);
    *glob = (struct glob){
        .text = text_copy(text),
        .code = storm_allocate((2 * size + 1) * sizeof *glob->code),
        .names = storm_allocate((size / 2 + 2) * sizeof *glob->names),
    };

    int err = compile_names(glob, error);
    if (err < 0)
        glob_free(glob);
    return err;
}

void glob_free(struct glob *glob)
{
    free(glob->text);
    free(glob->code);
    free(glob->names);
}

/* ---- Matching one name ---- */

/* Returns the code that follows, or NULL if the character does not match. */
static const uint32_t *match_character(const uint32_t *code, uint32_t character)
{
    if (*code != SET && *code != NOT_SET)
        return *code == ANY || *code == character ? code + 1 : NULL;

    bool is_wanted = *code == SET, is_in = false;
    for (code++; *code != END; code += 2)
        is_in |= code[0] <= character && character <= code[1];
    return is_in == is_wanted ? code + 1 : NULL;
}

/* Only the last star ever needs to take more. */
static bool match_name(const uint32_t *code, const char *name)
{
    const uint32_t *after_star = NULL;
    const char *star_end = NULL;

    while (!ends_name(name)) {
        if (*code == STAR) {
            after_star = ++code;
            star_end = name;
        } else if (!(code = match_character(code, text_take(&name)))) {
            if (!after_star)
                return false;
            text_take(&star_end);
            code = after_star;
            name = star_end;
        }
    }
    while (*code == STAR)
        code++;
    return *code == END;
}

/* ---- Matching a path: every way through the glob at once ---- */

struct descent {
    /* The components that the next name may match, in rising order. */
    uint16_t next[MAX_NAMES + 1];
    size_t count;
    size_t floor; /* What follows the last "**" that was reached, or 0. */
    bool is_covered;
    bool was_named; /* The last name matched a component. */
};

static void reach(struct descent *descent, const struct glob *glob, size_t at)
{
    if (at == glob->count) {
        descent->is_covered = true;
    } else if (glob->names[at]) {
        descent->next[descent->count++] = at;
    } else {
        /* A "**" can take whatever the components before it still could. */
        descent->floor = descent->next[0] = at + 1;
        descent->count = 1;
    }
}

static void descend_one(struct descent *descent, const struct glob *glob,
                        const char *name)
{
    uint16_t tried[MAX_NAMES + 1];
    size_t count = descent->count;

    memcpy(tried, descent->next, count * sizeof *tried);
    descent->was_named = false;
    descent->count = 0;
    if (descent->floor)
        descent->next[descent->count++] = descent->floor;
    for (size_t i = 0; i < count; i++) {
        if (match_name(glob->names[tried[i]], name)) {
            descent->was_named = true;
            reach(descent, glob, tried[i] + 1);
        }
    }
}

static void descend(struct descent *descent, const struct glob *glob,
                    const char *path)
{
    descent->count = descent->floor = 0;
    descent->is_covered = descent->was_named = false;
    reach(descent, glob, 0);
    for (; descent->count && !descent->is_covered && *path && path[1];
         path = strchrnul(path + 1, '/'))
        descend_one(descent, glob, path + 1);
}

bool glob_covers(const struct glob *glob, const char *path)
{
    struct descent descent;

    descend(&descent, glob, path);
    return descent.is_covered;
}

bool glob_passes(const struct glob *glob, const char *directory)
{
    struct descent descent;

    descend(&descent, glob, directory);
    return descent.was_named;
}

bool glob_tells_apart(const struct glob *glob, const char *directory,
                      const char *other)
{
    struct descent one, two;

    descend(&one, glob, directory);
    descend(&two, glob, other);
    if (one.is_covered || two.is_covered)
        return one.is_covered != two.is_covered;
    return one.count != two.count ||
           memcmp(one.next, two.next, one.count * sizeof *one.next);
}
