/* URLs, service specifications and key lists. */
#include "check.h"
#include "core/spec.h"
#include "core/util.h"
#include "iscsi/url.h"

static struct storm_error error;

static void random_text(char *text, size_t room, const char *alphabet)
{
    size_t length = random_below(room);

    for (size_t i = 0; i < length; i++)
        text[i] = alphabet[random_below(strlen(alphabet))];
    text[length] = '\0';
}

static void urls_have_defaults_and_brackets(void)
{
    struct url url;

    CHECK(url_parse(&url, "iscsi://a:b@c@[fe80::1%eth0]/iqn.x:y/300", &error) ==
          0);
    CHECK_TEXT(url.user, "a:b@c");
    CHECK_TEXT(url.portal.host, "fe80::1%eth0");
    CHECK_TEXT(url.portal.text, "[fe80::1%eth0]:3260");
    CHECK_TEXT(url.target, "iqn.x:y");
    CHECK(url.lun == 300);
    CHECK(url_parse(&url, "iscsi://host/iqn/16384", &error) < 0);
    CHECK(url_parse(&url, "iscsi://[::1/iqn/1", &error) < 0);
    CHECK(url_parse(&url, "iscsi://host:/iqn/1", &error) < 0);
}

static void a_parsed_portal_spells_itself(void)
{
    unsigned accepted = 0;

    for (int i = 0; i < 100000; i++) {
        struct portal first, second;
        char text[12];

        random_text(text, sizeof text, i % 2 ? "[]:1a" : ":10a");
        if (portal_parse(&first, text, &error) < 0 || strchr(first.host, '['))
            continue;
        CHECK(portal_parse(&second, first.text, &error) == 0);
        CHECK_TEXT(second.host, first.host);
        CHECK_TEXT(second.port, first.port);
        accepted++;
    }
    CHECK(accepted > 1000);
}

static void any_value_survives_a_specification(void)
{
    for (int i = 0; i < 20000; i++) {
        char value[10], text[64] = "name,key=", *end = text + strlen(text);
        struct spec spec;

        random_text(value, sizeof value, ",=a ");
        for (const char *at = value; *at; at++)
            end += sprintf(end, *at == ',' ? ",," : "%c", *at);
        strcpy(end, ",key=next");
        CHECK(spec_parse(&spec, text, &error) == 0);
        CHECK_TEXT(spec_value(&spec, NULL, "key", 0), value);
        CHECK_TEXT(spec_value(&spec, NULL, "key", 1), "next");
        spec_free(&spec);
    }
}

static void key_lists_are_bounded(void)
{
    static struct text text;
    static const uint8_t unended[] = {'a', '=', '1', 0, 0, 'b', '=', '='};

    text_append(&text, unended, sizeof unended);
    CHECK(text_is_valid(&text));
    CHECK_TEXT(text_get(&text, "b"), "=");
    CHECK(!text_get(&text, "c"));
    for (int i = 0; i < TEXT_MAX_SIZE; i++)
        text_add(&text, "key", "value");
    CHECK(text.length <= TEXT_MAX_SIZE && !text_is_valid(&text));
}

static void hex_may_have_an_odd_length(void)
{
    uint8_t bytes[2];

    CHECK(storm_hex_decode(bytes, sizeof bytes, "aBc") == 2);
    CHECK(bytes[0] == 0x0a && bytes[1] == 0xbc);
    CHECK(storm_hex_decode(bytes, sizeof bytes, "abcde") < 0);
    CHECK(storm_hex_decode(bytes, sizeof bytes, "+1") < 0);
}

int main(void)
{
    urls_have_defaults_and_brackets();
    a_parsed_portal_spells_itself();
    any_value_survives_a_specification();
    key_lists_are_bounded();
    hex_may_have_an_odd_length();
    return 0;
}
