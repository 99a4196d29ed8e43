package alreadyseen;

import alreadyseen.v1.Batch;
import alreadyseen.v1.Feature;
import alreadyseen.v1.Page;

import com.google.protobuf.ByteString;

import java.nio.charset.StandardCharsets;
import java.time.Duration;
import java.time.Instant;
import java.util.ArrayList;
import java.util.Arrays;
import java.util.Collection;
import java.util.Collections;
import java.util.EnumSet;
import java.util.HexFormat;
import java.util.List;
import java.util.Set;
import java.util.function.Function;

/** The URLs, links or keys of one call. They are copied, so a fault in them marks nothing. */
public final class Inputs {
    // Far over the limit on one URL, so a longer one is still INVALID when cut to this.
    private static final int LONGEST_INPUT = 1 << 20;
    // Well under the server's 16 MiB.
    static final int LARGEST_BATCH = 4 << 20;
    private static final HexFormat PERCENT = HexFormat.of().withPrefix("%").withUpperCase();

    private final List<ByteString> items;
    private final boolean areKeys;
    // One for each item, and empty where it has no base. They differ only in merged inputs.
    private final List<ByteString> bases;
    private final boolean basesDiffer;
    // One for each item, or none.
    private final long[] times;
    private final long maxAgeSeconds;

    private Inputs(
            List<ByteString> items,
            boolean areKeys,
            List<ByteString> bases,
            boolean basesDiffer,
            long[] times,
            long maxAgeSeconds) {
        this.items = items;
        this.areKeys = areKeys;
        this.bases = bases;
        this.basesDiffer = basesDiffer;
        this.times = times;
        this.maxAgeSeconds = maxAgeSeconds;
    }

    private static <T> Inputs of(
            Collection<T> given, Function<T, ByteString> encode, boolean areKeys, ByteString base) {
        List<ByteString> items = new ArrayList<>(given.size());
        for (T item : given) {
            items.add(encode.apply(item));
        }
        var bases = Collections.nCopies(items.size(), base);
        return new Inputs(items, areKeys, bases, false, new long[0], 0);
    }

    /** Absolute URLs, which the server canonicalizes by the filter's rules. */
    public static Inputs urls(Collection<String> urls) {
        return of(urls, url -> encode(url, true), false, ByteString.EMPTY);
    }

    /** A page's hrefs as they are, which the server resolves against the page's URL. */
    public static Inputs links(Collection<String> hrefs, String base) {
        if (base.isEmpty()) {
            throw new IllegalArgumentException("base is empty; give the absolute URL of the page");
        }
        return of(hrefs, href -> encode(href, true), false, encode(base, true));
    }

    /** Keys that the caller has made canonical. Their UTF-8 is used byte for byte. */
    public static Inputs keys(Collection<String> keys) {
        return of(keys, key -> encode(key, false), true, ByteString.EMPTY);
    }

    /** Keys that are not text, such as fingerprints. */
    public static Inputs binaryKeys(Collection<byte[]> keys) {
        return of(
                keys,
                key -> ByteString.copyFrom(key, 0, Math.min(key.length, LONGEST_INPUT)),
                true,
                ByteString.EMPTY);
    }

    /**
     * A copy in which an input that was last marked longer ago than this counts as unseen. The
     * filter must keep times, which are in whole seconds.
     */
    public Inputs withMaxAge(Duration maxAge) {
        // To the server, 0 would mean no limit.
        if (maxAge.toSeconds() < 1) {
            throw new IllegalArgumentException("maxAge must be at least a second, not " + maxAge);
        }
        return new Inputs(items, areKeys, bases, basesDiffer, times, maxAge.toSeconds());
    }

    /** A copy for {@link Operation#NOTE} that says when each input was fetched. */
    public Inputs withTimes(List<Instant> fetched) {
        if (fetched.size() != items.size()) {
            throw new IllegalArgumentException(
                    "there are " + fetched.size() + " times for " + items.size() + " inputs");
        }
        for (Instant time : fetched) {
            // To the server, 0 would mean now.
            if (time.getEpochSecond() < 1) {
                throw new IllegalArgumentException(time + " is not after the start of 1970");
            }
        }
        long[] seconds = fetched.stream().mapToLong(Instant::getEpochSecond).toArray();
        return new Inputs(items, areKeys, bases, basesDiffer, seconds, maxAgeSeconds);
    }

    /** Joins inputs of which each {@link #mergesWith} the first. */
    static Inputs merge(List<Inputs> parts) {
        Inputs first = parts.get(0);
        if (parts.size() == 1) {
            return first;
        }
        List<ByteString> items = new ArrayList<>();
        List<ByteString> bases = new ArrayList<>();
        boolean basesDiffer = false;
        for (Inputs part : parts) {
            items.addAll(part.items);
            bases.addAll(part.bases);
            basesDiffer |= !part.base().equals(first.base());
        }
        return new Inputs(
                items, first.areKeys, bases, basesDiffer, first.times, first.maxAgeSeconds);
    }

    /** For inputs without times. Only a server that knows pages takes several bases in a batch. */
    boolean mergesWith(Inputs other, boolean serverHasPages) {
        return areKeys == other.areKeys
                && maxAgeSeconds == other.maxAgeSeconds
                && (serverHasPages || base().equals(other.base()));
    }

    private ByteString base() {
        return bases.isEmpty() ? ByteString.EMPTY : bases.get(0);
    }

    boolean hasBase() {
        return basesDiffer || !base().isEmpty();
    }

    boolean hasTimes() {
        return times.length > 0;
    }

    Set<Feature> neededFeatures() {
        Set<Feature> needed = EnumSet.noneOf(Feature.class);
        if (hasBase()) {
            needed.add(basesDiffer ? Feature.FEATURE_PAGES : Feature.FEATURE_BASE);
        }
        if (maxAgeSeconds != 0) {
            needed.add(Feature.FEATURE_MAX_AGE_SECONDS);
        }
        if (hasTimes()) {
            needed.add(Feature.FEATURE_MARKED_UNIX_SECONDS);
        }
        return needed;
    }

    int size() {
        return items.size();
    }

    String text(int index) {
        return items.get(index).toStringUtf8();
    }

    /** What they count for towards {@link #LARGEST_BATCH}. */
    long bytes() {
        long bytes = 0;
        for (int i = 0; i < items.size(); i++) {
            bytes += bytes(i);
        }
        return bytes;
    }

    /** Each resolved URL in the reply may hold all of the base. */
    private int bytes(int index) {
        return bases.get(index).size() + items.get(index).size();
    }

    /** Splits the inputs into runs that each fit the server's limits on a batch. */
    List<Inputs> split(int batchSize) {
        List<Inputs> slices = new ArrayList<>();
        int end = 0;
        while (end < items.size()) {
            int start = end;
            int bytes = 0;
            while (end < items.size() && end - start < batchSize && bytes < LARGEST_BATCH) {
                bytes += bytes(end++);
            }
            slices.add(end - start == items.size() ? this : slice(start, end));
        }
        return slices;
    }

    private Inputs slice(int start, int end) {
        return new Inputs(
                items.subList(start, end),
                areKeys,
                bases.subList(start, end),
                basesDiffer,
                hasTimes() ? Arrays.copyOfRange(times, start, end) : times,
                maxAgeSeconds);
    }

    Batch.Builder toBatch(String filter, int[] indexes) {
        Batch.Builder batch = Batch.newBuilder().setFilter(filter).setMaxAgeSeconds(maxAgeSeconds);
        if (basesDiffer) {
            addPages(batch, indexes);
        } else {
            batch.setBaseBytes(base());
        }
        for (int index : indexes) {
            if (areKeys) {
                batch.addKeys(items.get(index));
            } else {
                batch.addUrisBytes(items.get(index));
            }
            if (hasTimes()) {
                batch.addMarkedUnixSeconds(times[index]);
            }
        }
        return batch;
    }

    private void addPages(Batch.Builder batch, int[] indexes) {
        int end = 0;
        while (end < indexes.length) {
            int start = end;
            ByteString base = bases.get(indexes[start]);
            while (end < indexes.length && bases.get(indexes[end]).equals(base)) {
                end++;
            }
            batch.addPages(Page.newBuilder().setBaseBytes(base).setCount(end - start));
        }
    }

    /**
     * Java's UTF-8 turns every unpaired surrogate into "?", which would make different URLs one.
     * Here each keeps its own three bytes, percent-encoded in a URL because that must be UTF-8.
     */
    private static ByteString encode(String whole, boolean isUrl) {
        String text = whole.substring(0, Math.min(whole.length(), LONGEST_INPUT));
        ByteString encoded = ByteString.EMPTY;
        int start = 0;
        for (int i = 0; i < text.length(); i++) {
            char c = text.charAt(i);
            if (!Character.isSurrogate(c)) {
                continue;
            }
            if (Character.isSupplementaryCodePoint(text.codePointAt(i))) {
                i++;
                continue;
            }
            byte[] own = {(byte) 0xED, (byte) (0x80 | (c >> 6 & 0x3F)), (byte) (0x80 | (c & 0x3F))};
            byte[] bytes = isUrl ? PERCENT.formatHex(own).getBytes(StandardCharsets.UTF_8) : own;
            encoded = encoded.concat(ByteString.copyFromUtf8(text.substring(start, i)));
            encoded = encoded.concat(ByteString.copyFrom(bytes));
            start = i + 1;
        }
        return encoded.concat(ByteString.copyFromUtf8(text.substring(start)));
    }
}
