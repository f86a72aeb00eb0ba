/* Prints what each argument means as a portal, for test_portal_syntax.py. */
#include <stdio.h>

#include "iscsi/url.h"

int main(int argc, char **argv)
{
    struct storm_error error;
    struct portal portal;

    for (int i = 1; i < argc; i++)
        puts(portal_parse(&portal, argv[i], &error) < 0 ? "" : portal.text);
    return 0;
}
