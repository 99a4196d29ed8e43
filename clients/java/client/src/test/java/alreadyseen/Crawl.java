package alreadyseen;

import static org.junit.jupiter.api.Assertions.assertEquals;
import static org.junit.jupiter.api.Assertions.assertTrue;

import io.grpc.Status;

import java.util.ArrayList;
import java.util.List;
import java.util.Set;
import java.util.SplittableRandom;
import java.util.concurrent.ConcurrentHashMap;
import java.util.concurrent.FutureTask;
import java.util.concurrent.atomic.AtomicInteger;

/**
 * Threads that add overlapping links through one client, and keep what they are told. A thread that
 * is interrupted sends its request again. It fails if a URL is NEW twice, or an answer is
 * another's.
 */
final class Crawl implements AutoCloseable {
    private static final int THREADS = 32;
    private static final String SITE = "https://example.org/";

    final Set<String> offered = ConcurrentHashMap.newKeySet();
    final Set<String> toldNew = ConcurrentHashMap.newKeySet();
    final Set<String> toldUnknown = ConcurrentHashMap.newKeySet();
    final AtomicInteger failures = new AtomicInteger();

    private final Client client;
    private final AtomicInteger calls = new AtomicInteger();
    private final List<FutureTask<Void>> workers = new ArrayList<>();
    private final List<Thread> threads = new ArrayList<>();
    private final SplittableRandom seeds = new SplittableRandom(1);
    private volatile boolean stopped;

    Crawl(Client client) {
        this.client = client;
        for (int i = 0; i < THREADS; i++) {
            SplittableRandom random = seeds.split();
            workers.add(new FutureTask<>(() -> work(random), null));
            threads.add(new Thread(workers.get(i)));
            threads.get(i).start();
        }
    }

    void awaitProgress() throws Exception {
        int due = calls.get() + 2000;
        TestServer.await(
                "more calls",
                () -> calls.get() > due || workers.stream().anyMatch(FutureTask::isDone));
    }

    void interruptOne() throws Exception {
        int index = seeds.nextInt(THREADS);
        if (workers.get(index).isDone()) {
            finish();
        }
        threads.get(index).interrupt();
    }

    /** Waits for the last calls, and throws what any thread threw. */
    void finish() throws Exception {
        close();
        for (FutureTask<Void> worker : workers) {
            worker.get();
        }
    }

    @Override
    public void close() {
        stopped = true;
    }

    private void work(SplittableRandom random) {
        while (!stopped) {
            // A window that moves with the crawl, so that threads race for the same new URLs.
            int newest = calls.getAndIncrement();
            boolean hasBase = random.nextBoolean();
            List<String> urls = new ArrayList<>();
            List<String> links = new ArrayList<>();
            for (int left = random.nextInt(1, 6); left > 0; left--) {
                int page = newest + random.nextInt(50);
                boolean isValid = random.nextInt(10) > 0;
                urls.add(isValid ? SITE + page : null);
                links.add(isValid ? (hasBase ? "../" : SITE) + page : "http://[");
            }
            String base = SITE + random.nextInt(5) + "/";
            Verdicts verdicts = send(hasBase ? Inputs.links(links, base) : Inputs.urls(links));
            for (int i = 0; i < urls.size(); i++) {
                assertEquals(urls.get(i) == null, verdicts.rejections().containsKey(i));
                assertEquals(urls.get(i) == null, verdicts.get(i) == Verdict.INVALID);
                if (hasBase && verdicts.get(i) == Verdict.NEW) {
                    assertEquals(urls.get(i), verdicts.resolved(i).orElseThrow());
                }
                if (urls.get(i) != null) {
                    keep(urls.get(i), verdicts.get(i));
                }
            }
        }
    }

    private Verdicts send(Inputs inputs) {
        Request request = client.request(Operation.ADD, inputs);
        while (true) {
            try {
                return request.send();
            } catch (AlreadySeenException failure) {
                assertEquals(Status.Code.CANCELLED, failure.status(), failure.getMessage());
                assertTrue(Thread.interrupted(), failure.getMessage());
                failures.incrementAndGet();
            }
        }
    }

    private void keep(String url, Verdict verdict) {
        offered.add(url);
        if (verdict == Verdict.NEW) {
            assertTrue(toldNew.add(url), url + " was NEW twice");
        } else if (verdict != Verdict.SEEN) {
            toldUnknown.add(url);
        }
    }
}
