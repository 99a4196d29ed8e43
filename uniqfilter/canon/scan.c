// The scalar scanner, which defines what the others must do, and the choice among them.
#include "uniqfilter/canon/scan.h"

#include "base/macros.h"
#include "uniqfilter/canon/percent.h"

static const ByteSet host_bytes = {
    ['a' ... 'z'] = true, ['0' ... '9'] = true, ['-'] = true, ['.'] = true};

static const ByteSet plain_stops = {
    CONTROLS_AND_NON_ASCII, [' '] = true, ['"'] = true, ['#'] = true,  ['%'] = true,
    ['\''] = true,          ['<'] = true, ['>'] = true, ['\\'] = true, ['^'] = true,
    ['`'] = true,           ['{'] = true, ['}'] = true,
};

static size_t skip_host(Slice url, size_t from) {
    while (from < url.size && byte_in(host_bytes, url.data[from])) {
        from++;
    }
    return from;
}

static size_t skip_plain(Slice url, size_t from) {
    while (from < url.size && !byte_in(plain_stops, url.data[from]) &&
           !(url.data[from] == '.' && url.data[from - 1] == '/')) {
        from++;
    }
    return from;
}

static bool find_host(Slice url, PlainHost *host) {
    Slice rest = url;
    if (!scan_is_usual_size(url) ||
        !(text_take(&rest, SLICE("https://")) || text_take(&rest, SLICE("http://")))) {
        return false;
    }
    size_t label = url.size - rest.size;
    *host = (PlainHost){bit_set_if(true, label), skip_host(url, label)};
    if (host->end >= MIN(url.size, BIT_SET_SIZE) || url.data[host->end] != '/') {
        return false;
    }
    for (size_t at = label; at < host->end; at++) {
        if (url.data[at] == '.') {
            label = at + 1;
            host->labels |= bit_set_if(true, label);
        }
    }
    return ascii_is_letter(url.data[label]);
}

static BitSet find_hosts(const Slice *urls, size_t count, PlainHost *hosts) {
    BitSet found = 0;
    for (size_t i = 0; i < count; i++) {
        found |= bit_set_if(find_host(urls[i], &hosts[i]), i);
    }
    return found;
}

static bool is_plain_throughout(Slice url) {
    size_t at = skip_plain(url, 1);
    for (size_t escapes; (escapes = percent_span_normal(text_from(url, at))) > 0;) {
        at = skip_plain(url, at + escapes);
    }
    return at == url.size;
}

static BitSet find_plain(const Slice *urls, size_t count, PlainHost *hosts) {
    BitSet found = 0;
    for (BitSet left = find_hosts(urls, count, hosts); left != 0;) {
        const size_t i = bit_set_take(&left);
        found |=
            bit_set_if(!text_ends_with(urls[i], SLICE("?")) && is_plain_throughout(urls[i]), i);
    }
    return found;
}

static size_t find_within(Slice url, char low, char high) {
    size_t at = 0;
    while (at < url.size && (url.data[at] < low || url.data[at] > high)) {
        at++;
    }
    return at;
}

static bool has_any_needle(Slice text, const Needle *needles, size_t count) {
    for (const Needle *needle = needles; count-- > 0; needle++) {
        for (size_t at = 0; at + needle->size <= text.size; at++) {
            size_t same = 0;
            while (same < needle->size &&
                   needle_fold(text.data[at + same]) == needle->bytes[same]) {
                same++;
            }
            if (same == needle->size) {
                return true;
            }
        }
    }
    return false;
}

const Scanner scanner_scalar = {"scalar",   skip_host,   skip_plain,    find_hosts,
                                find_plain, find_within, has_any_needle};

static const Scanner *const scanners[] = {
    &scanner_scalar,
#if defined(__x86_64__)
    &scanner_sse2,
    &scanner_avx2,
    &scanner_avx512,
#elif defined(__AARCH64EL__)
    &scanner_neon,
#endif
};

size_t scanner_count(void) {
#if defined(__x86_64__)
    if (!__builtin_cpu_supports("avx2") || !__builtin_cpu_supports("bmi") ||
        !__builtin_cpu_supports("bmi2")) {
        return COUNT_OF(scanners) - 2;
    }
    if (!__builtin_cpu_supports("avx512bw") || !__builtin_cpu_supports("avx512vbmi")) {
        return COUNT_OF(scanners) - 1;
    }
#endif
    return COUNT_OF(scanners);
}

const Scanner *scanner_at(size_t index) {
    return scanners[index];
}
