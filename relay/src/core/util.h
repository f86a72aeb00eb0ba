/* Small things that every part of the relay uses. */
#pragma once

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>
#include <sys/param.h>
#include <sys/queue.h>

#include <storm/service.h>

#define KIB 1024u
#define MIB (1024u * KIB)

#define COUNT(array) (sizeof(array) / sizeof((array)[0]))
#define AMONG(bytes, byte) memchr(bytes, byte, sizeof(bytes))
#define CONTAINER(pointer, type, member)                                       \
    ((type *)(void *)((char *)(pointer)-offsetof(type, member)))

/* Aborts if an allocation failed. */
void *must(void *allocated);
void *allocate_zeroed(size_t size);
#define NEW(type) ((type *)allocate_zeroed(sizeof(type)))

/* Wipes and frees a string that held a secret. NULL is allowed. */
void free_secret(char *secret);

/* For an option of a socket that it can do without. */
void set_option(int socket, int level, int name, int value);

/* length is at least 1. */
bool is_zero(const uint8_t *data, size_t length);

/* Parses plain decimal digits; returns -1 unless low <= value <= high. */
int parse_number(const char *text, uint32_t low, uint32_t high,
                 uint32_t *value);
/* Likewise, for up to INT64_MAX. */
int parse_offset(const char *text, uint64_t *value);
/* Likewise, with one of K, M, G and T allowed at the end. */
int parse_size(const char *text, uint64_t *value);

/* Returns the index of item in a list such as "a,b", or -1. */
int list_index(const char *list, char separator, const char *item);
