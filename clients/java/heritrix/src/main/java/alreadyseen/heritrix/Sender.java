package alreadyseen.heritrix;

import alreadyseen.AlreadySeenException;
import alreadyseen.Client;
import alreadyseen.Inputs;
import alreadyseen.InternalRequest;
import alreadyseen.Operation;
import alreadyseen.Request;
import alreadyseen.Verdict;

import java.time.Duration;
import java.util.ArrayList;
import java.util.Collections;
import java.util.List;
import java.util.concurrent.BlockingQueue;
import java.util.concurrent.CompletableFuture;
import java.util.concurrent.ExecutionException;
import java.util.concurrent.LinkedBlockingQueue;
import java.util.concurrent.TimeUnit;
import java.util.concurrent.TimeoutException;
import java.util.concurrent.atomic.AtomicInteger;
import java.util.concurrent.atomic.AtomicLong;
import java.util.logging.Level;
import java.util.logging.Logger;

/**
 * Sends keys to the server, and never gives a request up: in an outage it pauses the crawl and goes
 * on trying.
 *
 * <p>An add is first tried by the thread that makes it, and the client merges it with those of
 * other threads. The rest goes in order through a queue, whose thread can wait for as long as it
 * takes. That thread joins what has piled up, such as a recovery log's notes, into large batches.
 */
final class Sender implements AutoCloseable {
    private static final Logger LOGGER = Logger.getLogger(AlreadySeenUriUniqFilter.class.getName());
    private static final int LARGEST_MERGE = 5000;
    private static final Duration STALL = Duration.ofSeconds(1);
    private static final Duration PAUSE_AFTER_FAILURE = Duration.ofSeconds(1);

    /** {@code begun} is null unless a try has been made, which only that request may follow. */
    private record Submission(
            Operation operation,
            List<String> keys,
            Request begun,
            CompletableFuture<List<Verdict>> verdicts) {}

    private final Client client;
    private final CrawlState crawl;
    private final BlockingQueue<Submission> queue = new LinkedBlockingQueue<>();
    private final Thread thread = new Thread(this::run, "alreadyseen-sender");
    private final AtomicLong count;
    // Unanswered submissions other than adds. No add may overtake one.
    private final AtomicInteger changes = new AtomicInteger();
    // System.nanoTime() when the request under way began, or null if there is none.
    private volatile Long busySince;

    /** Start it on a thread of the crawl's, so that its warnings are the crawl's alerts. */
    Sender(Client client, CrawlState crawl, long count) {
        this.client = client;
        this.crawl = crawl;
        this.count = new AtomicLong(count);
        thread.setDaemon(true);
        thread.start();
    }

    /** An add may wait here for its verdicts, but no longer than a healthy server needs. */
    CompletableFuture<List<Verdict>> submit(Operation operation, List<String> keys) {
        if (operation != Operation.ADD) {
            changes.incrementAndGet();
        }
        if (operation != Operation.ADD || changes.get() > 0 || isStalled()) {
            return enqueue(operation, keys, null);
        }
        Request request = client.request(operation, Inputs.keys(keys));
        List<Verdict> verdicts = InternalRequest.sendOnce(request, STALL).orElse(null);
        if (verdicts == null) {
            return enqueue(operation, keys, request);
        }
        count(operation, verdicts);
        return CompletableFuture.completedFuture(verdicts);
    }

    private CompletableFuture<List<Verdict>> enqueue(
            Operation operation, List<String> keys, Request begun) {
        var verdicts = new CompletableFuture<List<Verdict>>();
        queue.add(new Submission(operation, keys, begun, verdicts));
        return verdicts;
    }

    /** The filter's count at the start, plus what has been changed through this sender. */
    long count() {
        return count.get();
    }

    /** How many submissions are waiting to be sent. */
    int backlog() {
        return queue.size();
    }

    /** Whether the request under way has taken far longer than a healthy server needs. */
    boolean isStalled() {
        Long since = busySince;
        return since != null && System.nanoTime() - since > STALL.toNanos();
    }

    /** Waits for an answer to all that is in the queue, and says whether it came in time. */
    boolean flush(Duration timeout) {
        try {
            return await(submit(Operation.NOTE, List.of()), timeout);
        } catch (InterruptedException e) {
            Thread.currentThread().interrupt();
            return false;
        }
    }

    static boolean await(CompletableFuture<?> answer, Duration timeout)
            throws InterruptedException {
        try {
            answer.get(timeout.toNanos(), TimeUnit.NANOSECONDS);
            return true;
        } catch (TimeoutException e) {
            return false;
        } catch (ExecutionException e) {
            throw new IllegalStateException("a submission never fails", e);
        }
    }

    @Override
    public void close() {
        thread.interrupt();
    }

    private void run() {
        try {
            while (true) {
                List<Submission> merged = takeMerged();
                Operation operation = merged.get(0).operation;
                List<String> keys = new ArrayList<>();
                merged.forEach(submission -> keys.addAll(submission.keys));

                Request begun = merged.get(0).begun;
                List<Verdict> verdicts =
                        send(begun != null ? begun : client.request(operation, Inputs.keys(keys)));
                count(operation, verdicts);
                if (operation != Operation.ADD) {
                    changes.addAndGet(-merged.size());
                }

                int start = 0;
                for (Submission submission : merged) {
                    int end = start + submission.keys.size();
                    submission.verdicts.complete(verdicts.subList(start, end));
                    start = end;
                }
            }
        } catch (InterruptedException e) {
            // Closed.
        } catch (RuntimeException | Error e) {
            // Leaving it stalled lets the threads that wait for it be paused and stopped.
            busySince = System.nanoTime();
            crawl.pause();
            LOGGER.log(Level.SEVERE, "No more links can be checked; restart from a checkpoint", e);
        }
    }

    private void count(Operation operation, List<Verdict> verdicts) {
        count.addAndGet(
                operation == Operation.FORGET
                        ? -Collections.frequency(verdicts, Verdict.FORGOTTEN)
                        : Collections.frequency(verdicts, Verdict.NEW));
    }

    private List<Submission> takeMerged() throws InterruptedException {
        Submission first = queue.take();
        List<Submission> merged = new ArrayList<>(List.of(first));
        int keys = first.keys.size();
        Submission next;
        while (keys < LARGEST_MERGE
                && first.begun == null
                && (next = queue.peek()) != null
                && next.begun == null
                && next.operation == first.operation) {
            merged.add(queue.remove());
            keys += next.keys.size();
        }
        return merged;
    }

    private List<Verdict> send(Request request) throws InterruptedException {
        busySince = System.nanoTime();
        for (boolean failedBefore = false; ; failedBefore = true) {
            try {
                List<Verdict> verdicts = request.send();
                busySince = null;
                if (failedBefore) {
                    LOGGER.warning("The alreadyseen server answers again. The crawl can go on.");
                }
                return verdicts;
            } catch (AlreadySeenException failure) {
                if (Thread.interrupted()) {
                    throw new InterruptedException();
                }
                if (crawl.pause() || !failedBefore) {
                    LOGGER.severe(
                            "The crawl cannot check links with alreadyseen: "
                                    + failure.getMessage()
                                    + ". No link has been dropped. Mend that, and unpause it.");
                }
                Thread.sleep(PAUSE_AFTER_FAILURE.toMillis());
            }
        }
    }
}
