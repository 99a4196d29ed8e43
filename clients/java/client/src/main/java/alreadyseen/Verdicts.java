package alreadyseen;

import java.time.Instant;
import java.util.AbstractList;
import java.util.ArrayList;
import java.util.Arrays;
import java.util.Collections;
import java.util.List;
import java.util.Map;
import java.util.Optional;
import java.util.RandomAccess;
import java.util.TreeMap;

/** One verdict for each input of a call, in order. It is UNKNOWN where no answer came. */
public final class Verdicts extends AbstractList<Verdict> implements RandomAccess {
    private final Verdict[] verdicts;
    private final Map<Integer, String> rejections = new TreeMap<>();
    // Each is null until a reply has brought some.
    private String[] resolved;
    private long[] times;
    private boolean saturated;

    Verdicts(int size) {
        verdicts = new Verdict[size];
        Arrays.fill(verdicts, Verdict.UNKNOWN);
    }

    @Override
    public Verdict get(int index) {
        return verdicts[index];
    }

    @Override
    public int size() {
        return verdicts.length;
    }

    /** Of {@code items}, which has one for each input, those that are not SEEN or INVALID. */
    public <T> List<T> toFetch(List<T> items) {
        if (items.size() != verdicts.length) {
            throw new IllegalArgumentException(
                    "there are " + verdicts.length + " verdicts for " + items.size() + " items");
        }
        List<T> wanted = new ArrayList<>();
        int index = 0;
        for (T item : items) {
            if (verdicts[index++].shouldFetch()) {
                wanted.add(item);
            }
        }
        return wanted;
    }

    /**
     * For {@link Inputs#links}: the absolute URLs of the links that are not SEEN or INVALID.
     *
     * @throws IllegalStateException if the server has not resolved them all, as in the verdicts of
     *     an {@link AlreadySeenException}
     */
    public List<String> urlsToFetch() {
        List<String> urls = new ArrayList<>();
        for (int i = 0; i < verdicts.length; i++) {
            if (verdicts[i].shouldFetch()) {
                Optional<String> url = resolved(i);
                if (url.isEmpty()) {
                    throw new IllegalStateException(
                            "input %d has no resolved URL: the call had no base, or it failed"
                                    .formatted(i));
                }
                urls.add(url.get());
            }
        }
        return urls;
    }

    /** For {@link Inputs#links}: a link's absolute URL, if it is to be fetched and a reply came. */
    public Optional<String> resolved(int index) {
        return verdicts[index].shouldFetch() && resolved != null
                ? Optional.ofNullable(resolved[index])
                : Optional.empty();
    }

    /**
     * When the input was last marked. It is empty if the filter does not hold it, or if its verdict
     * is UNKNOWN.
     *
     * @throws IllegalStateException unless the call was a Contains on a filter that keeps times
     */
    public Optional<Instant> markedAt(int index) {
        if (verdicts[index] == Verdict.UNKNOWN) {
            return Optional.empty();
        }
        if (times == null) {
            throw new IllegalStateException(
                    "the server sent no marked_unix_seconds, which come only from Contains on a"
                            + " filter with keep_times");
        }
        return times[index] == 0
                ? Optional.empty()
                : Optional.of(Instant.ofEpochSecond(times[index]));
    }

    /** The reason for each INVALID verdict, by its index. */
    public Map<Integer, String> rejections() {
        return Collections.unmodifiableMap(rejections);
    }

    /** Whether the filter holds more than it was sized for, and loses more pages than promised. */
    public boolean saturated() {
        return saturated;
    }

    void put(int index, Verdict verdict) {
        verdicts[index] = verdict;
    }

    /** Copies all that is known of the inputs from {@code start} to {@code end} of another. */
    void putAll(int at, Verdicts from, int start, int end) {
        for (int i = start; i < end; i++) {
            int index = at + i - start;
            put(index, from.verdicts[i]);
            if (from.resolved != null && from.resolved[i] != null) {
                putResolved(index, from.resolved[i]);
            }
            if (from.times != null) {
                putTime(index, from.times[i]);
            }
            if (from.verdicts[i] == Verdict.INVALID && from.rejections.containsKey(i)) {
                putRejection(index, from.rejections.get(i));
            }
        }
        saturated |= from.saturated;
    }

    void putResolved(int index, String url) {
        if (resolved == null) {
            resolved = new String[verdicts.length];
        }
        resolved[index] = url;
    }

    void putTime(int index, long unixSeconds) {
        if (times == null) {
            times = new long[verdicts.length];
        }
        times[index] = unixSeconds;
    }

    void putRejection(int index, String reason) {
        rejections.put(index, reason);
    }

    void markSaturated() {
        saturated = true;
    }
}
