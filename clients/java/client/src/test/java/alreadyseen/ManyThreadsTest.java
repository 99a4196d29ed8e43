package alreadyseen;

import static org.junit.jupiter.api.Assertions.assertEquals;

import org.junit.jupiter.api.Test;
import org.junit.jupiter.api.io.TempDir;

import java.nio.file.Path;
import java.time.Duration;
import java.util.Map;
import java.util.Set;

/** Many threads on one client, against the real server. */
class ManyThreadsTest {
    @Test
    void eachUrlIsNewToExactlyOneCallerThroughAKillAndAFreeze(@TempDir Path folder)
            throws Exception {
        try (var server = new TestServer(folder, "--engine", "fingerprint");
                Client client =
                        new ClientBuilder(Map.of())
                                .address(server.address())
                                .timeout(Duration.ofMillis(500))
                                .retryFor(Duration.ofMinutes(5))
                                .build();
                var crawl = new Crawl(client)) {
            crawl.awaitProgress();
            server.kill();
            server.start();
            crawl.awaitProgress();
            server.signal("STOP");
            Thread.sleep(700);
            server.signal("CONT");
            crawl.awaitProgress();
            crawl.finish();

            assertEquals(crawl.offered, crawl.toldNew);
            assertEquals(Set.of(), crawl.toldUnknown);
            assertEquals(crawl.offered.size(), client.count().getCount());
        }
    }

    @Test
    void interruptsLoseNoUrl(@TempDir Path folder) throws Exception {
        try (var server = new TestServer(folder, "--engine", "fingerprint");
                Client client = new ClientBuilder(Map.of()).address(server.address()).build();
                var crawl = new Crawl(client)) {
            while (crawl.failures.get() < 200) {
                crawl.interruptOne();
                Thread.sleep(1);
            }
            crawl.finish();
            assertEquals(crawl.offered, crawl.toldNew);
        }
    }
}
