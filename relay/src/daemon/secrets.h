/* CHAP secrets from files. */
#pragma once

#include "target/accounts.h"

/* The file is one line. secret has room for CHAP_TEXT_MAX + 1 bytes. */
int secret_from_file(char *secret, const char *path, struct storm_error *error);
/* The file has a NAME SECRET on each line, besides blank lines and #s. */
int accounts_from_file(struct accounts *accounts, const char *path,
                       struct storm_error *error);
/* Likewise, with exactly one account. */
int account_from_file(struct account *account, const char *path,
                      struct storm_error *error);
