/* SPDX-License-Identifier: Apache-2.0 */
/*
 * tcp-hop: the least that an encrypting box could do. It copies bytes between
 * two sockets without parsing them, one connection at a time. It runs them
 * through AES-256-XTS as well, and throws the result away.
 */
#define _GNU_SOURCE
#include <arpa/inet.h>
#include <err.h>
#include <errno.h>
#include <netinet/tcp.h>
#include <poll.h>
#include <stdbool.h>
#include <unistd.h>

#include <gcrypt.h>

#define SECTOR 512
/* Holds the largest command of any load. */
#define BUFFER_SIZE (512 * 1024)

/* One direction of a connection. */
struct stream {
    int from, to;
    size_t sent, filled;
    uint64_t total; /* Bytes received so far. */
    char data[BUFFER_SIZE];
};

static gcry_cipher_hd_t cipher;

/* Encrypts as many sectors as the latest bytes have completed. */
static void pay_for_encryption(struct stream *stream)
{
    uint64_t sector = stream->total / SECTOR;
    char sealed[SECTOR];

    stream->total += stream->filled;
    for (char *plain = stream->data; sector < stream->total / SECTOR;
         plain += SECTOR) {
        uint64_t tweak[2] = {sector++};

        if (gcry_cipher_setiv(cipher, tweak, sizeof tweak) ||
            gcry_cipher_encrypt(cipher, sealed, SECTOR, plain, SECTOR))
            errx(EXIT_FAILURE, "cannot encrypt");
    }
}

static bool is_empty(const struct stream *stream)
{
    return stream->sent == stream->filled;
}

/* Returns false once the connection has ended. */
static bool move(struct stream *stream)
{
    ssize_t count;

    if (is_empty(stream)) {
        count = recv(stream->from, stream->data, BUFFER_SIZE, MSG_DONTWAIT);
        if (count <= 0)
            return count < 0 && errno == EAGAIN;
        stream->sent = 0;
        stream->filled = count;
        pay_for_encryption(stream);
    }
    count = send(stream->to, stream->data + stream->sent,
                 stream->filled - stream->sent, MSG_DONTWAIT | MSG_NOSIGNAL);
    if (count < 0)
        return errno == EAGAIN;
    stream->sent += count;
    return true;
}

static struct pollfd awaited_by(const struct stream *stream)
{
    if (is_empty(stream))
        return (struct pollfd){.fd = stream->from, .events = POLLIN};
    return (struct pollfd){.fd = stream->to, .events = POLLOUT};
}

static void carry(int initiator, int target)
{
    static struct stream up, down;

    up = (struct stream){.from = initiator, .to = target};
    down = (struct stream){.from = target, .to = initiator};
    for (;;) {
        struct pollfd ready[] = {awaited_by(&up), awaited_by(&down)};

        if (poll(ready, 2, -1) < 0 || (ready[0].revents && !move(&up)) ||
            (ready[1].revents && !move(&down)))
            return;
    }
}

/* A listener passes its options on to what it accepts. */
static int open_socket(void)
{
    int fd = socket(AF_INET, SOCK_STREAM, 0);

    if (setsockopt(fd, IPPROTO_TCP, TCP_NODELAY, &(int){1}, sizeof(int)) < 0)
        err(EXIT_FAILURE, "cannot make a socket");
    return fd;
}

static struct sockaddr_in address_of(const char *host, const char *port)
{
    return (struct sockaddr_in){.sin_family = AF_INET,
                                .sin_addr.s_addr = inet_addr(host),
                                .sin_port = htons(atoi(port))};
}

int main(int argc, char **argv)
{
    if (argc != 4)
        errx(EXIT_FAILURE, "usage: tcp-hop PORT TARGET-ADDRESS TARGET-PORT");

    struct sockaddr_in own = address_of("0.0.0.0", argv[1]);
    struct sockaddr_in portal = address_of(argv[2], argv[3]);
    int listener = open_socket();
    char key[64] = "Its two halves must differ.";

    gcry_check_version(NULL);
    if (gcry_cipher_open(&cipher, GCRY_CIPHER_AES256, GCRY_CIPHER_MODE_XTS,
                         0) ||
        gcry_cipher_setkey(cipher, key, sizeof key))
        errx(EXIT_FAILURE, "cannot set up AES-XTS");
    if (bind(listener, &own, sizeof own) < 0 || listen(listener, 1) < 0)
        err(EXIT_FAILURE, "cannot listen");

    for (;;) {
        int initiator = accept(listener, NULL, NULL), target = open_socket();

        if (initiator < 0 || connect(target, &portal, sizeof portal) < 0)
            err(EXIT_FAILURE, "cannot connect");
        carry(initiator, target);
        close(initiator);
        close(target);
    }
}
