/* With no tap, iread and iwrite are read and write. */
#include "iio/iio.h"

#include <errno.h>
#include <sys/mman.h>
#include <unistd.h>

#include "../check.h"

int main(void)
{
    int fd = memfd_create("iio", 0);
    char text[16] = "";

    CHECK(iwrite(fd, "one two", 7, 0) == 7 && lseek(fd, 0, SEEK_CUR) == 7);
    CHECK(ipwrite(fd, "TWO", 3, 4, 32) == 3 && lseek(fd, 0, SEEK_CUR) == 7);
    CHECK(ipread(fd, text, sizeof text, 2, 5) == 5);
    CHECK_TEXT(text, "e TWO");
    CHECK(lseek(fd, 0, SEEK_SET) == 0 && iread(fd, text, 9, 5) == 7);
    CHECK_TEXT(text, "one TWO");

    CHECK(iwrite(fd, "x", 1, 33) == -1 && errno == EINVAL);
    CHECK(iread(fd, text, 1, -1) == -1 && errno == EINVAL);
    CHECK(lseek(fd, 0, SEEK_END) == 7);
    CHECK(iwrite(-1, "x", 1, 1) == -1 && errno == EBADF);
    return 0;
}
