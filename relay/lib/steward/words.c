#include "words.h"

#include "store/base.h"

#define MOST_DIGITS 18

static size_t count_of(const char *text, char character)
{
    size_t count = 0;

    for (; *text; text++)
        count += *text == character;
    return count;
}

int steward_split(struct words *words, const char *argument, const char *action,
                  const char *usage, struct storm_error *error)
{
    size_t most = count_of(usage, ' ') + 1, count = 0;

    *words = (struct words){0};
    for (; *(argument += strspn(argument, " ")) && count < most; count++) {
        size_t length = strcspn(argument, " ");

        if (length >= sizeof words->at[count])
            return storm_fail(error, EINVAL,
                              "a name has at most %zu characters",
                              sizeof words->at[count] - 1);
        memcpy(words->at[count], argument, length);
        argument += length;
    }
    if (*argument || count < most - count_of(usage, '['))
        return storm_fail(error, EINVAL, "%s takes %s", action, usage);
    return 0;
}

int steward_number(const char *word, uint64_t *number,
                   struct storm_error *error)
{
    static const char units[] = "KMGT";
    size_t digits = strspn(word, "0123456789");
    const char *unit = word[digits] ? strchr(units, word[digits]) : NULL;
    unsigned shift = unit ? 10 * (unit - units + 1) : 0;

    *number = strtoull(word, NULL, 10);
    if (!digits || digits > MOST_DIGITS || word[digits + !!unit] ||
        *number > (uint64_t)INT64_MAX >> shift)
        return storm_fail(error, EINVAL, "\"%s\" is not a whole number", word);
    *number <<= shift;
    return 0;
}
