#include "content.h"

#include <string.h>
#include <sys/param.h>

/* Room for a header that ransomware puts before its ciphertext. */
#define PREAMBLE 512
/* The quick look takes a window of bytes from each stride. */
#define WINDOW 128
#define STRIDE 512
/* The pages of databases, and the bytes that tell what one is. */
#define SMALLEST_PAGE 4096
#define LARGEST_PAGE 16384
#define PAGE_HEADER 16

/* ---- Formats whose bodies look random ---- */

#define MAGIC(offset, bytes)                                                   \
    {                                                                          \
        offset, sizeof bytes - 1, bytes                                        \
    }

static const struct {
    uint8_t offset, length;
    const char *bytes;
} formats[] = {
    MAGIC(0, "\x1f\x8b\x08"),     /* gzip */
    MAGIC(0, "\x1f\x9d\x90"),     /* compress */
    MAGIC(0, "\x78\x01"),         /* zlib, as in git's objects, */
    MAGIC(0, "\x78\x5e"),         /* at */
    MAGIC(0, "\x78\x9c"),         /* each */
    MAGIC(0, "\x78\xda"),         /* level */
    MAGIC(0, "BZh"),              /* bzip2 */
    MAGIC(0, "\xfd\x37zXZ"),      /* xz */
    MAGIC(0, "\x5d\0\0"),         /* lzma */
    MAGIC(0, "LZIP"),             /* lzip */
    MAGIC(0, "\x89LZO"),          /* lzop */
    MAGIC(0, "\x28\xb5\x2f\xfd"), /* zstd */
    MAGIC(1, "\x2a\x4d\x18"),     /* a frame that zstd and lz4 skip */
    MAGIC(0, "\x04\x22\x4d\x18"), /* lz4 */
    MAGIC(4, "sNaPpY"),           /* snappy */
    MAGIC(0, "PK\3\4"),           /* zip, jar, docx, odt */
    MAGIC(0, "7z\xbc\xaf"),       /* 7-Zip */
    MAGIC(0, "Rar!"),             /* RAR */
    MAGIC(0, "MSCF"),             /* cabinet */
    MAGIC(0, "!<arch>\ndebian"),  /* deb */
    MAGIC(0, "\xed\xab\xee\xdb"), /* rpm */
    MAGIC(0, "hsqs"),             /* squashfs */
    MAGIC(0, "PACK\0"),           /* git's packs, */
    MAGIC(0, "\xfftOc"),          /* and their indexes */
    MAGIC(0, "JM\1\0"),           /* Java modules */
    MAGIC(0, "FOR1"),             /* Erlang modules */
    MAGIC(0, "BC\xc0\xde"),       /* LLVM bitcode */
    MAGIC(0, "PAR1"),             /* Parquet */
    MAGIC(0, "ORC"),              /* ORC */
    MAGIC(0, "Obj\1"),            /* Avro */
    MAGIC(0, "PGDMP"),            /* pg_dump */
    MAGIC(0, "\x89HDF"),          /* HDF5 */
    MAGIC(0, "\x93NUMPY"),        /* NumPy */
    MAGIC(0, "%PDF-"),            /* PDF */
    MAGIC(0, "\xff\xd8\xff"),     /* JPEG */
    MAGIC(0, "\x89PNG"),          /* PNG */
    MAGIC(0, "GIF8"),             /* GIF */
    MAGIC(0, "II*\0"),            /* TIFF, and cameras' raw files, */
    MAGIC(0, "MM\0*"),            /* in either byte order */
    MAGIC(0, "RIFF"),             /* WebP, AVI, WAV */
    MAGIC(4, "ftyp"),             /* MP4, HEIC, AVIF */
    MAGIC(0, "\x1a\x45\xdf\xa3"), /* Matroska, WebM */
    MAGIC(0, "OggS"),             /* Ogg */
    MAGIC(0, "fLaC"),             /* FLAC */
    MAGIC(0, "ID3"),              /* MP3 with a tag, */
    MAGIC(0, "\xff\xfb"),         /* and without */
    MAGIC(0, "wOF"),              /* web fonts */
};

static bool has_format(const uint8_t *data, size_t length)
{
    for (size_t i = 0; i < sizeof formats / sizeof *formats; i++)
        if (formats[i].offset + formats[i].length <= length &&
            !memcmp(data + formats[i].offset, formats[i].bytes,
                    formats[i].length))
            return true;
    return false;
}

/* ---- Randomness ---- */

struct tally {
    uint32_t length, zeroes;
    uint32_t distinct; /* Byte values that occur. */
    uint32_t pairs;    /* Of equal bytes, wherever they are. */
    uint32_t controls; /* Bytes that text does not have. */
    uint32_t high;     /* Bytes beyond ASCII. */
    uint32_t base64;   /* Bytes of either base64 alphabet. */
};

static bool is_control(uint8_t byte)
{
    return byte < '\b' || (byte > '\r' && byte < ' ' && byte != '\033');
}

static bool is_base64(uint8_t byte)
{
    return (uint8_t)((byte | 0x20) - 'a') < 26 || (uint8_t)(byte - '/') < 11 ||
           byte == '+' || byte == '-' || byte == '_' || byte == '=';
}

/* length is at most CONTENT_SAMPLE. */
static struct tally tally_of(const uint8_t *data, size_t length)
{
    uint16_t counts[256] = {0};
    struct tally tally = {.length = length};

    for (size_t i = 0; i < length; i++) {
        tally.distinct += !counts[data[i]];
        tally.pairs += counts[data[i]]++;
        tally.controls += is_control(data[i]);
        tally.high += data[i] >> 7;
        tally.base64 += is_base64(data[i]);
    }
    tally.zeroes = counts[0];
    return tally;
}

static bool is_armoured(struct tally tally)
{
    return tally.length >= WINDOW && tally.base64 == tally.length &&
           tally.distinct >= 45;
}

/* Noise is, nearly always, however short or thinly spread. Little else is. */
static bool is_varied(struct tally tally)
{
    return is_armoured(tally) ||
           (tally.controls + tally.high > tally.length / 16 &&
            tally.distinct >= MIN(tally.length, WINDOW) / 3);
}

/* Two random bytes are equal one time in 256; in text, about one time in 15.
 * Unlike entropy, the count of such pairs needs no correction for the length of
 * a short sample. The gap between the limits keeps dense data that changes a
 * little from crossing from plain to noise. */
static enum content judge(const uint8_t *data, size_t length)
{
    struct tally tally = tally_of(data, length);
    uint32_t expected = length * (length - 1) / 512;
    uint32_t margin = 4 + length / 5; /* Over four standard deviations. */

    if (length < CONTENT_LEAST || tally.zeroes > length - length / 16)
        return CONTENT_UNCLEAR;
    if (is_armoured(tally))
        return CONTENT_NOISE;
    if (!tally.controls || tally.pairs > 2 * expected + 2 * margin)
        return CONTENT_PLAIN;
    return tally.pairs <= expected + expected / 4 + margin ? CONTENT_NOISE
                                                           : CONTENT_UNCLEAR;
}

enum content content_of_head(const uint8_t *data, size_t length)
{
    length = MIN(length, CONTENT_SAMPLE);
    if (has_format(data, length))
        return CONTENT_PACKED;
    if (length >= 2 * PREAMBLE &&
        (judge(data, PREAMBLE) == CONTENT_NOISE ||
         judge(data + PREAMBLE, length - PREAMBLE) == CONTENT_NOISE))
        return CONTENT_NOISE;
    return judge(data, length);
}

/* Spares most text the tally. The compiler takes many bytes at a step. */
static bool is_ascii_prose(const uint8_t window[WINDOW])
{
    uint8_t odd = 0, blanks = 0;

    for (size_t i = 0; i < WINDOW; i++) {
        odd +=
            (uint8_t)(window[i] - ' ') >= 96 && (uint8_t)(window[i] - '\t') > 1;
        blanks += window[i] == ' ';
    }
    return !odd && blanks;
}

bool content_may_hold_noise(const uint8_t *data, size_t length)
{
    for (size_t at = 0; at < length && (!at || at + WINDOW <= length);
         at += STRIDE)
        if ((at + WINDOW > length || !is_ascii_prose(data + at)) &&
            is_varied(tally_of(data + at, MIN(length - at, WINDOW))))
            return true;
    return false;
}

static bool is_page_header(const uint8_t *data)
{
    unsigned zeroes = 0, small = 0;

    for (size_t i = 0; i < PAGE_HEADER; i++) {
        zeroes += !data[i];
        small += data[i] < 16;
    }
    return zeroes >= 3 || small >= 5;
}

/* A database may fill its pages with random values, but each keeps a header of
 * small numbers. At the head of a file, that could be the ransomware's own. */
static bool may_be_pages(const uint8_t *old, const uint8_t *new, size_t length,
                         uint64_t offset)
{
    size_t places = 0, headers = 0;

    if (!offset)
        return length >= PAGE_HEADER && memchr(old, 0, PAGE_HEADER) &&
               !memcmp(old, new, PAGE_HEADER);
    for (size_t at = -offset % SMALLEST_PAGE; at + PAGE_HEADER <= length;
         at += SMALLEST_PAGE) {
        places++;
        headers += is_page_header(new + at);
    }
    return headers * LARGEST_PAGE >= places * SMALLEST_PAGE;
}

enum content content_lost(const uint8_t *old, const uint8_t *new, size_t length,
                          uint64_t offset)
{
    bool is_head = offset == 0;
    uint8_t before[CONTENT_SAMPLE], after[CONTENT_SAMPLE];
    size_t changed = 0;

    for (size_t i = 0; i < length && changed < CONTENT_SAMPLE; i++) {
        before[changed] = old[i];
        after[changed] = new[i];
        changed += old[i] != new[i];
    }
    /* Checksums and identifiers are random too, but short. */
    if (!changed || changed < MIN(length / 4, is_head ? 96 : 384))
        return CONTENT_UNCLEAR;

    struct tally lost = tally_of(before, changed);
    if (lost.zeroes == changed || !is_varied(tally_of(after, changed)))
        return CONTENT_UNCLEAR;

    enum content gained = judge(after, changed);
    if (gained == CONTENT_PLAIN && changed >= WINDOW)
        return CONTENT_UNCLEAR;
    if (gained != CONTENT_NOISE || changed < MIN(length / 2, 96) ||
        (is_head && has_format(new, length)) ||
        may_be_pages(old, new, length, offset))
        return CONTENT_NOISE;
    if (is_head && has_format(old, length))
        return CONTENT_PACKED;
    return judge(before, changed) == CONTENT_PLAIN ? CONTENT_PLAIN
                                                   : CONTENT_NOISE;
}
