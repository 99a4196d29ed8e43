package alreadyseen.heritrix;

import static org.junit.jupiter.api.Assertions.assertEquals;
import static org.junit.jupiter.api.Assertions.assertThrows;
import static org.junit.jupiter.api.Assertions.assertTrue;

import alreadyseen.TestServer;

import org.archive.crawler.event.CrawlStateEvent;
import org.archive.crawler.framework.CrawlController;
import org.archive.modules.CrawlURI;
import org.archive.net.UURIFactory;
import org.junit.jupiter.api.AfterEach;
import org.junit.jupiter.api.BeforeEach;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.api.io.TempDir;

import java.nio.file.Files;
import java.nio.file.Path;
import java.util.Collections;
import java.util.List;
import java.util.concurrent.Callable;
import java.util.concurrent.CopyOnWriteArrayList;
import java.util.concurrent.ExecutorService;
import java.util.concurrent.Executors;
import java.util.concurrent.Future;
import java.util.jar.JarEntry;
import java.util.jar.JarFile;
import java.util.stream.IntStream;

/** The bean by itself, with Heritrix's libraries but no crawl. */
class UriUniqFilterIT {
    private final AlreadySeenUriUniqFilter filter = new AlreadySeenUriUniqFilter();
    private final List<String> received = new CopyOnWriteArrayList<>();
    @TempDir Path folder;
    private TestServer server;

    @BeforeEach
    void start() throws Exception {
        server = new TestServer(folder);
        filter.setAddress(server.address());
        filter.setFilter("news");
        filter.setEngine("fingerprint");
        filter.setDestination(uri -> received.add(uri.getURI().replaceAll(".*/", "")));
        filter.start();
    }

    @AfterEach
    void stop() {
        filter.close();
        server.close();
    }

    private static CrawlURI uri(String key) throws Exception {
        return new CrawlURI(UURIFactory.getInstance("http://example.org/" + key));
    }

    @Test
    void theWholeInterface() throws Exception {
        Path log = folder.resolve("profile.log");
        filter.setProfileLog(log.toFile());
        filter.add("a", uri("a"));
        filter.add("a", uri("a"));
        filter.addNow("b", uri("b"));
        assertEquals(List.of("a", "b"), received);

        filter.addForce("a", uri("a"));
        filter.addForce("c", uri("c"));
        filter.note("d");
        filter.add("c", uri("c"));
        filter.add("d", uri("d"));
        assertEquals(List.of("a", "b", "a", "c"), received);
        assertEquals(4, filter.count());

        filter.forget("b", uri("b"));
        assertEquals(3, filter.count());
        filter.add("b", uri("b"));
        assertEquals(List.of("a", "b", "a", "c", "b"), received);
        assertEquals(6, filter.addedCount());
        assertEquals(0, filter.pending());
        assertEquals(0, filter.requestFlush());

        filter.close();
        assertEquals("aabacdcdb", String.join("", Files.readAllLines(log)));
    }

    @Test
    void threadsQueueEachLinkOnceAndNoAddOvertakesANote() throws Exception {
        List<String> keys = IntStream.range(0, 500).mapToObj(i -> "page" + i).sorted().toList();
        Callable<Void> toeThread =
                () -> {
                    for (String key : keys) {
                        if (key.endsWith("00")) {
                            filter.note("noted-" + key);
                            filter.add("noted-" + key, uri("noted"));
                        }
                        filter.add(key, uri(key));
                    }
                    return null;
                };
        ExecutorService threads = Executors.newFixedThreadPool(8);
        for (Future<Void> done : threads.invokeAll(Collections.nCopies(8, toeThread))) {
            done.get();
        }
        threads.shutdown();
        assertEquals(keys, received.stream().sorted().toList());
        assertEquals(504, filter.count());
    }

    @Test
    void theFilterThatItCreatesAgreesWithTheCommands() throws Exception {
        filter.add("http://example.org/a", uri("a"));
        String check = "alreadyseen check --filter news http://www.example.org/A";
        assertTrue(server.shell(folder, check).startsWith("SEEN"));
        assertTrue(server.shell(folder, "alreadyseen filter show news").contains("fingerprint"));
    }

    @Test
    void aLateDeliveryCannotSlipPastTheCheckForAnEmptyFrontier() throws Exception {
        var paused = CrawlController.State.PAUSED;
        filter.onApplicationEvent(new CrawlStateEvent(new CrawlController(), paused, ""));
        server.signal("STOP");
        filter.add("a", uri("a"));
        assertEquals(List.of(), received);
        assertEquals(1, filter.pending());

        server.signal("CONT");
        TestServer.await("the delivery", () -> !received.isEmpty());
        assertEquals(1, filter.pending());
        TestServer.await("nothing to be pending", () -> filter.pending() == 0);
    }

    @Test
    void aLinkThatTheFrontierRefusesDoesNotCostTheRestOfItsPage() throws Exception {
        filter.setDestination(
                uri -> {
                    received.add(uri.getURI());
                    throw new IllegalStateException("refused by the test");
                });
        filter.beginBatch();
        filter.add("a", uri("a"));
        filter.add("b", uri("b"));
        assertEquals(List.of(), received);
        filter.endBatch();
        assertEquals(2, received.size());
        assertEquals(0, filter.pending());
    }

    @Test
    void tlsAndTheWorkerTokenWorkFromTheShadedJar() throws Exception {
        TestServer.run(
                folder,
                """
                echo secret > worker.token
                openssl req -x509 -newkey rsa:2048 -nodes -subj /CN=test -keyout tls.key \
                    -out tls.crt -addext subjectAltName=DNS:server.test
                """);
        String[] flags = {
            "--tls-cert", folder + "/tls.crt",
            "--tls-key", folder + "/tls.key",
            "--worker-token-file", folder + "/worker.token"
        };
        try (var guarded = new TestServer(folder.resolve("guarded"), flags);
                var bean = new AlreadySeenUriUniqFilter()) {
            bean.setAddress(guarded.address());
            bean.setTlsCa(folder + "/tls.crt");
            bean.setTlsServerName("server.test");
            bean.setTokenFile(folder + "/worker.token");
            bean.setDestination(uri -> received.add("a"));
            bean.start();
            bean.add("a", uri("a"));
            assertEquals(List.of("a"), received);
        }
    }

    @Test
    void badSettingsAreRefused() {
        assertThrows(IllegalArgumentException.class, () -> filter.setOnRecovery("yes"));
        assertThrows(IllegalArgumentException.class, () -> filter.setEngine("bdb"));
        assertThrows(IllegalArgumentException.class, () -> filter.setPauseAfterSeconds(-1));
    }

    @Test
    void noClassInTheJarCanClashWithOneOfHeritrix() throws Exception {
        try (JarFile jar = new JarFile(System.getProperty("shaded.jar"))) {
            List<String> strays =
                    jar.stream()
                            .map(JarEntry::getName)
                            .filter(
                                    name ->
                                            name.endsWith(".class")
                                                    && !name.startsWith("alreadyseen/"))
                            .toList();
            assertEquals(List.of(), strays);
        }
    }
}
