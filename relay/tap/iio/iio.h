/* Reads and writes that name their I/O class, for a program in a guest. Link
 * with -lstorm-iio.
 *
 * Each is the call of the same name without the "i". It fails with EINVAL if
 * the class is not from 0 to 32. Where no tap watches, the class has no effect.
 * Unlike read and write, they are no points at which a thread can be cancelled.
 */
#pragma once

#include <sys/types.h>

#ifdef __cplusplus
extern "C" {
#endif
#pragma GCC visibility push(default)

ssize_t iread(int fd, void *data, size_t length, int io_class);
ssize_t iwrite(int fd, const void *data, size_t length, int io_class);
ssize_t ipread(int fd, void *data, size_t length, off_t offset, int io_class);
ssize_t ipwrite(int fd, const void *data, size_t length, off_t offset,
                int io_class);

#pragma GCC visibility pop
#ifdef __cplusplus
}
#endif
