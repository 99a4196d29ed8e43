package alreadyseen;

import alreadyseen.v1.Feature;

import java.util.ArrayList;
import java.util.List;

/**
 * Merges concurrent adds, as docs/api.md describes, and makes the first try of each merged batch.
 * Any further tries are left to the callers' threads, so a batch in trouble holds up no others.
 *
 * <p>Threads may share it. It sends from the event loop, so no thread has to wake between one reply
 * and the next batch.
 */
final class Merger {
    // From this size on, a call's own cost is small beside that of its inputs.
    private static final int LARGE_PART = 1000;

    private final RemoteFilter filter;
    private final int batchSize;
    private final BatchStream stream;

    // Guarded by the monitor.
    private final List<Part> waiting = new ArrayList<>();
    private boolean busy;
    private boolean closed;

    Merger(RemoteFilter filter, int batchSize) {
        this.filter = filter;
        this.batchSize = batchSize;
        stream = new BatchStream(filter.connection());
    }

    /**
     * Returns false if the part is to go by itself. Otherwise it is put in a batch and released.
     */
    synchronized boolean offer(Part part) {
        int size = part.inputs().size();
        if (closed || size >= LARGE_PART || size > batchSize / 2 || part.inputs().hasTimes()) {
            return false;
        }
        waiting.add(part);
        if (!busy) {
            busy = true;
            filter.connection().eventLoop().execute(this::sendWaiting);
        }
        return true;
    }

    /** Returns false if the part is in a batch already. */
    synchronized boolean withdraw(Part part) {
        return waiting.remove(part);
    }

    /** Call it before the event loop stops. The parts that it has fail when the channels close. */
    synchronized void close() {
        closed = true;
    }

    private void sendWaiting() {
        List<Group> groups = takeWaiting();
        if (groups.isEmpty()) {
            return;
        }
        Group first = groups.get(0);
        stream.send(
                first.batch,
                () -> {
                    first.release();
                    sendWaiting();
                });
        // These go as unary calls, so that no part waits for more than one batch before its own.
        groups.subList(1, groups.size()).forEach(Group::release);
    }

    private synchronized List<Group> takeWaiting() {
        boolean hasPages = filter.offers(Feature.FEATURE_PAGES);
        List<Group> groups = new ArrayList<>();
        for (Part part : waiting) {
            int i = 0;
            while (i < groups.size() && !groups.get(i).accepts(part.inputs(), hasPages)) {
                i++;
            }
            if (i == groups.size()) {
                groups.add(new Group());
            }
            groups.get(i).add(part);
        }
        groups.forEach(Group::seal);
        busy = !waiting.isEmpty();
        waiting.clear();
        return groups;
    }

    /** The parts of one batch. */
    private final class Group {
        final List<Part> parts = new ArrayList<>();
        BatchSender batch;
        int size;
        long bytes;

        boolean accepts(Inputs inputs, boolean hasPages) {
            return size + inputs.size() <= batchSize
                    && bytes + inputs.bytes() <= Inputs.LARGEST_BATCH
                    && parts.get(0).inputs().mergesWith(inputs, hasPages);
        }

        void add(Part part) {
            parts.add(part);
            size += part.inputs().size();
            bytes += part.inputs().bytes();
        }

        void seal() {
            List<Inputs> inputs = parts.stream().map(Part::inputs).toList();
            batch = new BatchSender(filter, Operation.ADD, inputs, false);
            int start = 0;
            for (Part part : parts) {
                part.join(batch, start);
                start += part.inputs().size();
            }
        }

        void release() {
            parts.forEach(Part::release);
        }
    }
}
