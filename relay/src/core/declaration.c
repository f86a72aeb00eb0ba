#include "core/declaration.h"

#include <jansson.h>
#include <string.h>

#include "core/error.h"
#include "core/util.h"

#define NAME_MAX_LENGTH 64
#define TEXT_MAX_LENGTH 255
#define ALPHANUMERIC                                                           \
    "ABCDEFGHIJKLMNOPQRSTUVWXYZabcdefghijklmnopqrstuvwxyz0123456789"

static int check_name(const char *name, const char *whose,
                      struct storm_error *error)
{
    if (!strspn(name, ALPHANUMERIC) || strlen(name) > NAME_MAX_LENGTH ||
        name[strspn(name, ALPHANUMERIC "._-")])
        return storm_fail(error, EINVAL,
                          "the name of %s must be 1 to %d letters, digits or "
                          "._-, and start with a letter or digit",
                          whose, NAME_MAX_LENGTH);
    return 0;
}

/* The controls of ASCII, and those from U+0080 to U+009F. */
static bool has_control(const char *text)
{
    for (const uint8_t *at = (const uint8_t *)text; *at; at++)
        if (*at < ' ' || *at == 0x7f || (*at == 0xc2 && at[1] < 0xa0))
            return true;
    return false;
}

static int check_text(const char *text, const char *what,
                      struct storm_error *error)
{
    if (!text)
        return 0;
    if (strlen(text) > TEXT_MAX_LENGTH)
        return storm_fail(error, EINVAL, "its %s is over %d bytes", what,
                          TEXT_MAX_LENGTH);

    json_t *utf8 = json_string(text);
    bool is_plain = utf8 && !has_control(text);

    json_decref(utf8);
    if (!is_plain)
        return storm_fail(error, EINVAL, "its %s is not one line of UTF-8",
                          what);
    return 0;
}

static int check_option(const struct storm_option *option,
                        const struct storm_option *all,
                        struct storm_error *error)
{
    if (!strcmp(option->name, "box"))
        return storm_fail(error, EINVAL, "chains use that name themselves");
    for (; all < option; all++)
        if (!strcmp(all->name, option->name))
            return storm_fail(error, EINVAL, "it is declared twice");
    if (check_text(option->description, "description", error) < 0 ||
        check_text(option->choices, "list of choices", error) < 0 ||
        check_text(option->fallback, "fallback", error) < 0)
        return -error->code;
    if (option->choices && list_index(option->choices, '|', "") >= 0)
        return storm_fail(error, EINVAL, "one of its choices is empty");
    if (option->choices && option->fallback &&
        list_index(option->choices, '|', option->fallback) < 0)
        return storm_fail(error, EINVAL, "its fallback is not a choice");
    if (option->flags & ~(STORM_REQUIRED | STORM_REPEATABLE))
        return storm_fail(error, EINVAL, "it has an unknown flag");
    return 0;
}

int declaration_check(const struct storm_service *service,
                      struct storm_error *error)
{
    if (check_name(service->name, "a service", error) < 0 ||
        check_text(service->description, "description", error) < 0)
        return -error->code;
    if (service->traits &
        ~(uint64_t)(STORM_KEEPS_FORMAT | STORM_TRANSFORMS |
                    STORM_NEEDS_PLAINTEXT | STORM_USES_CLASSES))
        return storm_fail(error, EINVAL,
                          "it has a trait that only a newer relay knows");
    if (service->assemble && (service->format || service->open))
        return storm_fail(error, EINVAL,
                          "it has assemble, which takes the place of format "
                          "and open");
    if (service->pass && service->traits & STORM_TRANSFORMS &&
        service->ops & STORM_OP_BIT(STORM_ZERO))
        return storm_fail(error, EINVAL,
                          "its ops include STORM_ZERO, so zeroes would be "
                          "stored without its pass transforming them");

    for (const struct storm_option *at = service->options; at->name; at++) {
        if (check_name(at->name, "an option", error) < 0)
            return -error->code;
        if (check_option(at, service->options, error) < 0)
            return storm_fail(error, EINVAL, "option %s: %s", at->name,
                              error->message);
    }
    return 0;
}
