/* The file on the local disk, as slots of one block. Whatever may block is done
 * by workers, and nobody waits long for those. It trusts nothing that it reads:
 * checking that is the caller's job. */
#pragma once

#include "store/base.h"

#define FILE_MOST_STAGED (32 * MIB)

struct file;

/* A staged block has been written, or not. Its staged copy is gone. */
typedef void file_written_fn(void *context, uint32_t slot, uint32_t serial,
                             int err);
/* data has the blocks one after another, and lasts until this returns. It is
 * NULL if they could not be read in time. */
typedef void file_read_fn(void *context, const uint8_t *data, int err);

/* Takes fd. A write that would grow the file into the last keep_free bytes of
 * its file system fails with ENOSPC. */
struct file *file_new(int fd, uint32_t block_size, uint32_t slots,
                      uint64_t keep_free, file_written_fn *written,
                      void *context);
/* Starts nothing more, and waits a while for the workers. */
void file_stop(struct file *file, storm_callback_fn *done, void *context);
/* Empties the file. */
void file_free(struct file *file);

/* Whether file_stage can take a block. */
bool file_has_room(const struct file *file);
/* Copies a block, to write it soon. Returns a number for file_staged, not 0. */
uint32_t file_stage(struct file *file, uint32_t slot, uint32_t serial,
                    const void *data);
const void *file_staged(const struct file *file, uint32_t staged);

/* Reads neighbouring slots, if the kernel has them in memory. */
bool file_read_now(const struct file *file, uint32_t slot, size_t count,
                   void *data);
/* Not while the file is slow. done never runs inside this call. */
void file_read(struct file *file, const uint32_t *slots, size_t count,
               file_read_fn *done, void *context);

/* Whether a worker is overdue. */
bool file_is_slow(const struct file *file);
size_t file_memory(const struct file *file);
