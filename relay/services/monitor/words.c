#include "words.h"

#include <errno.h>
#include <string.h>

#include "paths/text.h"

#define BLANKS " \t"

static int check_characters(const char *line, size_t length,
                            struct storm_error *error)
{
    bool has_control = false;

    for (const char *at = line; at < line + length;) {
        uint32_t character = text_take(&at);

        if (character >= TEXT_STRAY)
            return storm_fail(error, EINVAL, "it is not UTF-8");
        has_control |=
            (character < ' ' && character != '\t') || character == 0x7f;
    }
    if (has_control)
        return storm_fail(error, EINVAL, "it has a control character");
    return 0;
}

/* A backslash protects what follows it, and stays for the glob to read. */
static char *find_unprotected(char *at, const char *stops)
{
    while (*at && !strchr(stops, *at))
        at += *at == '\\' && at[1] ? 2 : 1;
    return at;
}

/* Moves *rest past the word. */
static int take_word(char **rest, char **word, struct storm_error *error)
{
    char quote[] = {**rest, '\0'};
    bool is_quoted = *quote == '"' || *quote == '\'';

    *word = *rest + is_quoted;

    char *end = find_unprotected(*word, is_quoted ? quote : BLANKS);
    if (is_quoted && !*end)
        return storm_fail(error, EINVAL, "a quote is not closed");
    if (is_quoted && end[1] && !strchr(BLANKS, end[1]))
        return storm_fail(error, EINVAL, "text follows a closing quote");
    *rest = *end ? end + 1 : end;
    *end = '\0';
    return 0;
}

int words_split(char *line, size_t length, char **words,
                struct storm_error *error)
{
    while (length && memchr(BLANKS "\r", line[length - 1], 3))
        length--;
    line[length] = '\0';
    if (check_characters(line, length, error) < 0)
        return -error->code;
    while (*(line += strspn(line, BLANKS)) && *line != '#')
        if (take_word(&line, words++, error) < 0)
            return -error->code;
    *words = NULL;
    return 0;
}
